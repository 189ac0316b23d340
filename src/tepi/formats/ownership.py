"""Which files TEPI wrote, judged by their contents. Nothing else is ever replaced or deleted."""

import gzip
import os
import zlib
from pathlib import Path
from typing import Literal

from tepi.errors import InputError, some
from tepi.formats import unmarked

Kind = Literal[
    "result", "point cloud", "page", "figure", "table", "text", "time series", "time series data", "scar image"
]

MARK = "Written by TEPI"
XML_MARK = f"<!--{MARK}-->".encode()
HEAD_BYTES = 4096
NIFTI_DESCRIPTION = slice(148, 228)
RESULT_ATTRIBUTES = {"format_version", "software_version", "scar_status"}
# A table must load as it is, so its headings are its only mark. A sweep's has its settings after `cell`.
TABLE_HEADINGS = (
    "subject status scar_status scar_volume_ml scar_volume_low_ml scar_volume_high_ml scar_share_of_lv rhythm",
    "subject patient segment layer volume_ml scar_share activation_ms apd_ms",
    "subject group status r r_unfitted error_ms covered sd_rank apd_error_ms origin_mm called undetermined",
    "status withheld_error withheld_correlation innovation_log_likelihood normalised_innovation scar_status",
    "subject rank x_mm y_mm z_mm segment place",
    "measure by group comparison patients mean mean_low mean_high",
)


def is_ours(path: Path) -> bool:
    """Say whether TEPI wrote this file. A folder or a symbolic link never counts."""
    return kind_of(path) is not None


def require_replaceable(*paths: Path, kind: Kind | None = None) -> None:
    """Refuse unless each path is free, or holds a file that TEPI wrote (of this `kind`, if one is given)."""
    in_the_way: dict[Path, None] = {}
    for path in map(Path, paths):
        if os.path.lexists(path):
            found = kind_of(path)
            if found is None or kind not in (None, found):
                in_the_way[path] = None
        else:
            nearest = next(parent for parent in path.parents if os.path.lexists(parent))
            if not nearest.is_dir():
                in_the_way[nearest] = None
    if in_the_way:
        what = f"as its {kind}" if kind else "itself"
        raise InputError(
            f"{some(in_the_way)} would have to be replaced, and TEPI replaces only what it wrote {what}. "
            "Move or rename what is there, or choose another place for the output."
        )


def remove_if_ours(path: Path, kind: Kind) -> None:
    """Delete the file if TEPI wrote it as this kind, and otherwise leave it."""
    if kind_of(path) == kind:
        path.unlink(missing_ok=True)


def kind_of(path: Path) -> Kind | None:
    """Name the kind of TEPI's file that this is, or return None for anything else."""
    try:
        if path.is_symlink() or not path.is_file():
            return None
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        return _kind_by_format(path, head)
    except (OSError, EOFError, zlib.error):
        return None


def _kind_by_format(path: Path, head: bytes) -> Kind | None:
    if head.startswith(b"\x89HDF"):
        return _hdf5_kind(path)
    if head.startswith(b"\x1f\x8b"):
        return "scar image" if image_description(path).startswith(MARK) or unmarked.is_scar_image(path) else None
    if head.startswith(b"<!doctype html>"):
        return "page" if unmarked.is_page(path) else None
    if head.startswith(XML_MARK):
        return "text"
    if head.startswith((b"subject\t", b"measure\t")):
        return "table" if _is_table(path) else None
    if head.startswith(b"\x89PNG"):
        marked = f"Software\0{MARK}".encode() in head
        return "figure" if marked or unmarked.is_check_picture(head) or unmarked.is_in_its_page(path) else None
    if b"<svg" in head:
        return "figure" if f"<dc:title>{MARK}<".encode() in head or unmarked.is_in_its_page(path) else None
    if b"<VTKFile" in head:
        return "point cloud" if XML_MARK in head or unmarked.is_point_cloud(path, head) else None
    if b"<Xdmf" in head:
        return "time series" if XML_MARK in head or unmarked.is_time_series(path) else None
    return None


def image_description(path: Path) -> str:
    """Return the free text in a compressed NIfTI-1 header."""
    with gzip.open(path) as file:
        return file.read(NIFTI_DESCRIPTION.stop)[NIFTI_DESCRIPTION].rstrip(b"\0").decode("latin-1")


def _hdf5_kind(path: Path) -> Kind | None:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        if set(file.attrs) >= RESULT_ATTRIBUTES:
            return "result"
        if str(file.attrs.get("creator")) == MARK or unmarked.is_time_series_data(path, set(file)):
            return "time series data"
    return None


def _is_table(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as file:
        headings = file.readline(1_000_000).rstrip("\n").split("\t")
    # No table of TEPI's has this column. One that does has been made into somebody's sheet.
    if "signals" in (heading.strip().casefold() for heading in headings):
        return False
    return any(known.replace(" ", "\t") in "\t".join(headings) for known in TABLE_HEADINGS)
