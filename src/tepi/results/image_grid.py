"""Where an image's voxels lie. The rest of a NIfTI header may name the patient, and is never kept."""

import gzip
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tepi.arrays import Array
from tepi.formats.geometry_files import is_image

TRANSFORM_FIELDS = (
    "qform_code quatern_b quatern_c quatern_d qoffset_x qoffset_y qoffset_z sform_code srow_x srow_y srow_z"
)

# NIfTI's coordinates are RAS, and those of TEPI's other images are LPS. The two differ by this half turn.
HALF_TURN = np.diag([-1.0, -1.0, 1.0, 1.0])
OTHER_SPACE = {"RAS": "LPS", "LPS": "RAS"}


@dataclass(frozen=True)
class ImageGrid:
    shape: list[int]
    to_mm: list[list[float]]
    """The 4 × 4 matrix from voxel indices to mm, as TEPI reads the image."""
    space: str
    """The frame of those millimetres: RAS or LPS."""
    placement: dict[str, Any]
    """The header's own account of that, so that any viewer lays an export exactly over the image."""

    @classmethod
    def of(cls, path: Path) -> "ImageGrid":
        import nibabel

        from tepi.formats.images import read_image

        image = read_image(path)
        space = space_of(path)
        if space == "RAS":
            placed: Any = nibabel.load(path)
        else:
            placed = nibabel.Nifti1Image(np.zeros((1, 1, 1), np.uint8), HALF_TURN @ image.to_mm)
            placed.header.set_xyzt_units("mm")
        return cls(list(image.labels.shape), image.to_mm.tolist(), space, placement_in(placed))

    def to_space(self, space: str | None) -> Array:
        """Return the matrix from voxel indices to mm in this frame. With none, the image is taken as it is."""
        return np.array(self.to_mm) if space in (None, self.space) else HALF_TURN @ self.to_mm

    @classmethod
    def from_json(cls, text: str) -> "ImageGrid":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def space_of(image: Path) -> str:
    return "RAS" if image.name.lower().endswith((".nii", ".nii.gz")) else "LPS"


def space_that_fits(path: Path, labels: list[int], points_mm: Array) -> str | None:
    """Return the frame in which more of the wall's points lie on these labels (on any, if none is given)."""
    from tepi.formats.images import read_image

    image = read_image(path)

    def count_at(places_mm: Array) -> int:
        found = image.at(places_mm)
        return int(np.count_nonzero(np.isin(found, labels) if labels else found))

    as_it_is, turned = count_at(points_mm), count_at(points_mm @ HALF_TURN[:3, :3])
    if as_it_is == turned:
        return None
    return space_of(path) if as_it_is > turned else OTHER_SPACE[space_of(path)]


def first_image(paths: Iterable[Path | None]) -> Path | None:
    return next((path for path in paths if path and is_image(path)), None)


def placement_in(image: Any) -> dict[str, Any]:
    """Return the fields of a nibabel image's header that place its voxels in space."""
    header = image.header
    fields = {name: header[name].tolist() for name in TRANSFORM_FIELDS.split()}
    # The first entry is the handedness. What follows the three sizes, and the unit's high bits, are of time.
    fields["pixdim"] = [*header["pixdim"][:4].tolist(), 1, 1, 1, 1]
    fields["xyzt_units"] = int(header["xyzt_units"]) & 0b111
    return fields


def compressed_nifti(values: Array, placement: dict[str, Any], description: str) -> bytes:
    """Return a .nii.gz file whose header is new, and whose gzip header has no name or date."""
    import nibabel

    image = nibabel.Nifti1Image(values.astype(np.float32, copy=False), None)
    for name, value in (placement | {"descrip": description}).items():
        image.header[name] = value
    return gzip.compress(image.to_bytes(), compresslevel=6, mtime=0)
