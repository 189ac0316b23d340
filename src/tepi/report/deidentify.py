"""Removing identifiers from the files that earlier versions wrote, while keeping every number."""

import html
import re
import shutil
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import h5py
import numpy as np

from tepi.formats.atomic import written_whole
from tepi.formats.ownership import MARK, Kind, image_description
from tepi.results import older
from tepi.results.image_grid import compressed_nifti, placement_in

SHEET_ROW = re.compile(r"<summary>The sheet&#39;s row</summary>.*?</details>", re.DOTALL)
ENTRY = re.compile(r"<dt>(?P<column>[^<]*)</dt><dd>(?P<cell>[^<]*)</dd>")
NOTE = re.compile(r"(?<=<li>)[^<]*(?=</li>)")
OLD_PLOT_CONFIG = "layout, { displaylogo: false, responsive: true }"
NEW_PLOT_CONFIG = "layout, { displaylogo: false, responsive: true, showSendToCloud: false }"


def deidentify_file(path: Path, kind: Kind) -> bool:
    """Rewrite one of TEPI's own files in place if it needs it, and say whether it did."""
    content = CLEANERS[kind](path) if kind in CLEANERS else None
    if content is None:
        return False
    with written_whole(path) as partial:
        partial.write_bytes(content)
        shutil.copymode(path, partial)
    return True


def _clean_result(path: Path) -> bytes | None:
    """Copy it to a new file, since HDF5 leaves a changed attribute's old text among a file's bytes."""
    content = BytesIO()
    with h5py.File(path, "r", locking=False) as old:
        attributes = older.for_saving(old.attrs)
        if attributes.get("sheet_row") == old.attrs.get("sheet_row"):
            return None
        with h5py.File(content, "w") as new:
            new.attrs.update(attributes)
            for name in old:
                old.copy(name, new)
    return content.getvalue()


def _clean_page(path: Path) -> bytes | None:
    """Edit the text, since the result that a page shows may be gone, and its figures are known by their copies here."""
    page = path.read_bytes().decode()
    paths: list[str] = []

    def entry(found: re.Match[str]) -> str:
        column = found["column"].partition(".")[0]
        if column in older.PATH_COLUMNS:
            paths.extend(html.unescape(found["cell"]).split(" | "))
        return "" if column in older.IDENTIFYING_COLUMNS else found[0]

    def note(found: re.Match[str]) -> str:
        text = html.unescape(found[0])
        reworded = older.without_file_names(text, paths)
        return found[0] if reworded == text else html.escape(reworded)

    cleaned = SHEET_ROW.sub(lambda listing: ENTRY.sub(entry, listing[0]), page)
    cleaned = NOTE.sub(note, cleaned).replace(OLD_PLOT_CONFIG, NEW_PLOT_CONFIG)
    return None if cleaned == page else cleaned.encode()


def _clean_image(path: Path) -> bytes | None:
    """Give it a new header, in place of the copy of the user's image's."""
    import nibabel

    if image_description(path).startswith(MARK):
        return None
    image = nibabel.Nifti1Image.from_filename(path)
    return compressed_nifti(np.asanyarray(image.dataobj), placement_in(image), MARK)


CLEANERS: dict[Kind, Callable[[Path], bytes | None]] = {
    "result": _clean_result,
    "page": _clean_page,
    "scar image": _clean_image,
}
