"""Which files hold a geometry."""

from pathlib import Path


def is_image(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def geometry_companions(path: Path) -> list[Path]:
    """The files that a reader of this mesh or image may open beside it."""
    if path.suffix.lower() in (".pts", ".elem"):
        return [path.with_suffix(other) for other in (".fac", ".pts", ".elem", ".lon")]
    return []
