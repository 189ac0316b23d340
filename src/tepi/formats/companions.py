"""Files that are read along with the one that a sheet names. Their contents decide a job too."""

from pathlib import Path

from tepi.formats.geometry_files import geometry_companions

CARTO_ENDING = "_car.txt"


def is_carto(path: Path) -> bool:
    return path.name.lower().endswith(CARTO_ENDING)


def companion_files(path: Path) -> list[Path]:
    suffix, beside = path.suffix.lower(), geometry_companions(path)
    if is_carto(path):
        stem, endings = path.name[: -len(CARTO_ENDING)], ("_ECG_Export.txt", "_Point_Export.xml")
        beside = [path.with_name(f"{stem}.mesh")]
        beside += sorted(
            p for p in path.parent.glob("*") if p.name.startswith(f"{stem}_P") and p.name.endswith(endings)
        )
    elif suffix in (".hea", ".dat"):
        beside = [header := path.with_suffix(".hea")]
        if header.is_file():
            named = {line.split()[0] for line in header.read_text("latin-1").splitlines() if line.split()}
            beside += sorted(p for p in path.parent.glob("*") if p.name in named or p.stem in named)
    return [other for other in beside if other != path and other.is_file()]
