"""A regular grid of voxels around a surface."""

from dataclasses import dataclass

import numpy as np

from tepi.anatomy.crossings import enclosed_lattice
from tepi.arrays import Array
from tepi.surface import Surface


@dataclass(frozen=True)
class Voxels:
    corner_mm: Array
    spacing_mm: float
    shape: tuple[int, ...]

    @classmethod
    def around(cls, points_mm: Array, spacing_mm: float) -> "Voxels":
        low, high = points_mm.min(axis=0) - 3.3 * spacing_mm, points_mm.max(axis=0) + 3 * spacing_mm
        return cls(low, spacing_mm, tuple(np.ceil((high - low) / spacing_mm).astype(int) + 1))

    def centres_mm(self, mask: Array | None = None) -> Array:
        return self.corner_mm + self.spacing_mm * np.argwhere(np.ones(self.shape, bool) if mask is None else mask)

    def inside(self, surface: Surface) -> Array:
        """The surface is closed."""
        return enclosed_lattice(((surface.vertices_mm - self.corner_mm) / self.spacing_mm)[surface.faces], self.shape)

    def look_up(self, field: Array, points_mm: Array) -> Array:
        index = np.rint((points_mm - self.corner_mm) / self.spacing_mm).astype(int)
        return field[tuple(np.clip(index, 0, np.array(self.shape) - 1).T)]


def dilated(mask: Array, corners: bool) -> Array:
    """Grow a mask by one voxel, through faces alone or corners too. SciPy takes ten times as long."""
    grown = mask.copy()
    for axis in range(3):
        source, target = np.moveaxis(grown.copy() if corners else mask, axis, 0), np.moveaxis(grown, axis, 0)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return grown
