"""Label volumes in NIfTI and NRRD files, 3D Slicer's segmentations among them."""

import bz2
import gzip
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.geometry_files import NRRD_ENDINGS, geometry_companions
from tepi.formats.mesh import MM_PER_UNIT
from tepi.formats.packed import require_short_stream, require_small_unpacked
from tepi.formats.reading import read_as, require_unpacked
from tepi.formats.spaces import HALF_TURN, stated_space
from tepi.limits import MOST_VOXELS, require_at_most, require_small_file

MM_PER_NIFTI_UNIT = {"meter": 1000.0, "micron": 1e-3}
NRRD_SIGNS_TO_LPS = {"right-anterior-superior": (-1, -1, 1), "left-anterior-superior": (1, -1, 1)}
NRRD_SPACE_NAMES = {"ras": "right-anterior-superior", "las": "left-anterior-superior"}
NRRD_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
CROP = "Crop it to the heart."
ONE_VOLUME = "Save one 3-D volume, at end-diastole."
UNORIENTED = "so it may be mirrored, which would swap anterior and inferior. Save it with the scan's orientation."


@dataclass(frozen=True)
class Image:
    labels: Array
    to_mm: Array
    """The 4 × 4 matrix from voxel indices."""
    space: str | None
    """LPS or RAS, if the file says."""
    notes: list[str]

    def at(self, points_mm: Array) -> Array:
        """The label at each point, and 0 outside the image."""
        to_index = np.linalg.inv(self.to_mm)
        index = np.rint(points_mm @ to_index[:3, :3].T + to_index[:3, 3]).astype(int)
        inside = ((index >= 0) & (index < self.labels.shape)).all(axis=1)
        return self.labels[tuple((index * inside[:, None]).T)] * inside

    def centres_mm(self, mask: Array) -> Array:
        return np.argwhere(mask) @ self.to_mm[:3, :3].T + self.to_mm[:3, 3]

    def turned(self) -> "Image":
        """The same voxels with RAS coordinates for LPS, or LPS for RAS."""
        return replace(self, to_mm=np.r_[HALF_TURN, 1][:, None] * self.to_mm)


def read_image(path: Path) -> Image:
    notes: list[str] = []
    with read_as(path, "an image", "Save it again as .nii, .nii.gz or .nrrd."):
        is_nrrd = path.name.lower().endswith(NRRD_ENDINGS)
        labels, to_mm = _read_nrrd(path, notes) if is_nrrd else _read_nifti(path, notes)
        if not _is_valid(to_mm):
            raise ValueError("its voxels have no size")
        if labels.dtype.kind not in "iu":
            labels = np.rint(np.nan_to_num(labels))
    return Image(labels, to_mm, stated_space(path), notes)


def _is_valid(to_mm: Array | None) -> bool:
    return to_mm is not None and bool(np.isfinite(to_mm).all() and np.linalg.det(to_mm) != 0)


def _read_nifti(path: Path, notes: list[str]) -> tuple[Array, Array]:
    import nibabel

    require_small_unpacked(path)
    image: Any = nibabel.load(path)
    require_at_most(path, math.prod(image.shape), MOST_VOXELS, "voxels", CROP)
    require_unpacked(path, math.prod(image.shape) * image.get_data_dtype().itemsize)
    if len(image.shape) < 3 or math.prod(image.shape[3:]) > 1:
        raise InputError(f"{path} has the shape {image.shape}. {ONE_VOLUME}")
    # Where there is no transform, nibabel's own `affine` flips the first axis, and other programs do not.
    stated = image.header.get_sform(coded=True)[0], image.header.get_qform(coded=True)[0]
    transforms = [matrix for matrix in stated if _is_valid(matrix)]
    if not transforms:
        raise InputError(f"{path} has no valid sform or qform, {UNORIENTED}")
    if np.linalg.det(transforms[0]) * np.linalg.det(transforms[-1]) < 0:
        raise InputError(f"{path} has an sform and a qform of opposite handedness, {UNORIENTED}")
    to_mm, sizes = transforms[0].copy(), np.array(image.header.get_zooms()[:3], float)
    if np.allclose(np.linalg.norm(to_mm[:3, :3], axis=0), 1) and not np.allclose(sizes, 1, atol=0.01):
        to_mm[:3, :3] *= sizes
        notes.append(
            "The image has a placeholder for its matrix, so the voxel sizes come from its header, and the order of "
            "its slices is taken on trust."
        )
    to_mm[:3] *= MM_PER_NIFTI_UNIT.get(image.header.get_xyzt_units()[0], 1)
    return np.asanyarray(image.dataobj).reshape(image.shape[:3]), to_mm


def _read_nrrd(path: Path, notes: list[str]) -> tuple[Array, Array]:
    """The matrix is to LPS if the file names a patient's frame."""
    import nrrd

    with path.open("rb") as file:
        header = nrrd.read_header(file)
        count = math.prod(map(int, header["sizes"]))
        require_at_most(path, count, MOST_VOXELS, "voxels", CROP)
        if "space directions" not in header:
            raise InputError(f"{path} has no space directions, {UNORIENTED}")
        start, detached = file.tell(), geometry_companions(path)
        for other in detached:
            require_small_file(other)
        # pynrrd unpacks all that there is before it compares the size with the header's.
        if header["encoding"] in NRRD_UNPACKERS:
            with NRRD_UNPACKERS[header["encoding"]](detached[0] if detached else file) as stream:
                require_short_stream(path, stream, 8 * count)
            file.seek(start)
        values = nrrd.read_data(header, file, str(path))
    directions = np.array(header["space directions"], float)
    spatial = np.isfinite(directions).all(axis=1)
    if spatial.sum() != 3 or directions.shape[1] != 3:
        raise InputError(f"{path} has the shape {values.shape}. {ONE_VOLUME}")
    layers = np.moveaxis(values, np.flatnonzero(spatial), [-3, -2, -1])
    layers = layers.reshape(-1, *layers.shape[-3:])
    to_mm = np.eye(4)
    to_mm[:3] = np.column_stack([*directions[spatial], header.get("space origin", np.zeros(3))])
    space = header.get("space", "").casefold()
    to_mm[:3] *= np.array(NRRD_SIGNS_TO_LPS.get(NRRD_SPACE_NAMES.get(space, space), (1, 1, 1)))[:, None]
    to_mm[:3] *= np.array([MM_PER_UNIT[unit or "mm"] for unit in header.get("space units", ["mm"] * 3)])[:, None]
    return layers[0] if len(layers) == 1 else _flattened(path, header, layers, notes), to_mm


def _flattened(path: Path, header: dict[str, Any], layers: Array, notes: list[str]) -> Array:
    """Slicer puts segments that overlap in layers, and numbers those of each layer from 1."""
    masks: list[Array] = []
    while any(key.startswith(f"Segment{len(masks)}_") for key in header):
        prefix = f"Segment{len(masks)}_"
        layer = layers[int(header.get(f"{prefix}Layer", len(masks)))]
        masks.append(np.flatnonzero(layer == int(header.get(f"{prefix}LabelValue", 1))))
    if not masks:
        raise InputError(f"{path} holds {len(layers)} volumes. {ONE_VOLUME}")
    labels = np.zeros(layers.shape[1:], np.int16)
    for index in sorted(range(len(masks)), key=lambda index: -len(masks[index])):
        labels.flat[masks[index]] = index + 1
    notes.append("Segments were labelled 1, 2, ... in their order in the list. Where two overlap, the smaller counts.")
    return labels
