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


@dataclass(frozen=True)
class ImageGrid:
    shape: list[int]
    to_mm: list[list[float]]
    """The 4 × 4 matrix from voxel indices to the heart's frame, as TEPI reads the image."""
    placement: dict[str, Any]
    """The header's own account of that, so that any viewer lays an export exactly over the image."""

    @classmethod
    def of(cls, path: Path) -> "ImageGrid":
        import nibabel

        from tepi.formats.images import read_image

        image = read_image(path)
        return cls(list(image.labels.shape), image.to_mm.tolist(), placement_in(nibabel.load(path)))

    @classmethod
    def from_json(cls, text: str) -> "ImageGrid":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))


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
