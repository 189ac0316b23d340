"""How to tell the files that TEPI 0.2.0 wrote, before it marked them as its own.

Three kinds are known only by a neighbour, and so must be replaced or deleted before it: a figure by the page that
holds its bytes, and an export's HDF5 file and NIfTI image by its XDMF file.
"""

import base64
import re
import struct
from pathlib import Path

LARGEST_BYTES = 200_000_000
PAGE_FOOTER = re.compile(rb"<footer>Made by TEPI \S+ This is research software, not a medical device\.</footer>")
POINT_CLOUD_ARRAYS = (
    b"Points connectivity offsets types volume_ml segment layer region depth fibres "
    b"activation_ms activation_sd_ms apd_ms scar scar_probability"
)
OPTIONAL_ARRAYS = {b"visibility", b"infarct_metric", b"scar_core", b"excitability", b"conductivity"}
CHECK_PICTURE_PIXELS = 1625, 624
CHECK_PICTURE_PIXELS_PER_M = 5118


def is_page(path: Path) -> bool:
    """Say whether this is one of TEPI's reports, all of which end in the same footer."""
    return bool(PAGE_FOOTER.search(_contents(path)))


def is_in_its_page(figure: Path) -> bool:
    """Say whether a report beside the figure's folder holds the figure, byte for byte."""
    address = b";base64," + base64.b64encode(_contents(figure)) + b'"'
    folder = figure.absolute().parent.parent
    pages = (_contents(folder / name) for name in ("report.html", "report.html.outdated"))
    return any(address in page and PAGE_FOOTER.search(page) for page in pages)


def is_check_picture(head: bytes) -> bool:
    """Say whether a PNG is from `tepi check`, which wrote no page: it had one size, at an unusual resolution."""
    size = b"IHDR" + struct.pack(">II", *CHECK_PICTURE_PIXELS)
    resolution = b"pHYs" + struct.pack(">I", CHECK_PICTURE_PIXELS_PER_M)
    return all(part in head for part in (size, resolution, b"Software\0Matplotlib"))


def is_point_cloud(path: Path, head: bytes) -> bool:
    """Say whether a VTU file has TEPI's maps, and no others."""
    if b"created by meshio" not in head:
        return False
    names = set(re.findall(rb'<DataArray [^>]*Name="([^"]*)"', _contents(path)))
    return names - OPTIONAL_ARRAYS == set(POINT_CLOUD_ARRAYS.split())


def is_time_series(path: Path) -> bool:
    """Say whether an XDMF file is an unmarked export, which has two fields and no comment."""
    text = _contents(path)
    names = set(re.findall(rb' Name="(\w+)"', text))
    return names == {b"TimeSeries_meshio", b"mesh", b"potential", b"potential_sd"} and b"<!--" not in text


def is_time_series_data(path: Path, datasets: set[str]) -> bool:
    """Say whether an HDF5 file holds just the datasets that the export beside it refers to."""
    series = path.with_suffix(".xdmf")
    if not is_time_series(series):
        return False
    return datasets == set(re.findall(rf">{re.escape(path.name)}:/(\w+)<", _contents(series).decode("latin-1")))


def is_scar_image(path: Path) -> bool:
    """Say whether an image is the one that was exported with the time series beside it.

    Its header was a copy of the user's, so only its values can tell: single-precision probabilities.
    """
    if path.name != "scar_probability.nii.gz" or not is_time_series(path.with_name("potential.xdmf")):
        return False
    import nibabel
    import numpy as np

    try:
        image = nibabel.Nifti1Image.from_filename(path)
    except (nibabel.spatialimages.HeaderDataError, nibabel.wrapstruct.WrapStructError):
        return False
    if image.get_data_dtype().newbyteorder("=") != np.float32 or len(image.shape) != 3:
        return False
    values = np.asanyarray(image.dataobj)
    # Nothing lay outside the wall, and a wall does not fill a box.
    return bool(values.min() == 0 and values.max() <= 1)


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and path.stat().st_size <= LARGEST_BYTES else b""
