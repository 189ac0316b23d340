"""The blood pools of a wall that is open at the valves, found from how enclosed each empty voxel is."""

import igl
import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from tepi.arrays import Array, unit
from tepi.parallel.jit import compiled

RAY_COUNT = 60
# Half of all rays from the middle of a cavity's mouth meet the wall; deep inside, nearly all do.
MOUTH_ENCLOSURE = 0.55
DEEP_ENCLOSURE = 0.75
SMALLEST_SHARE_OF_WALL = 0.02


def find_cavities(wall: Array) -> Array:
    """Label up to two cavities 1 and 2, the larger first, in a mask of the wall."""
    directions = unit(igl.super_fibonacci(RAY_COUNT)[:, :3])
    # Thickening stops rays from slipping through pinholes and walls of one voxel.
    sealed = ndimage.binary_dilation(wall)
    enclosure = ndimage.gaussian_filter(_enclosure(wall, np.vstack([directions, -directions])), 0.7)
    deep, _ = ndimage.label(ndimage.binary_erosion((enclosure > DEEP_ENCLOSURE) & ~sealed))
    sizes = np.bincount(deep.ravel())[1:]
    seeds = np.zeros(wall.shape, np.int32)
    for rank, label in enumerate(np.argsort(-sizes)[:2]):
        seeds[deep == label + 1] = rank + 1
    # The outside competes too, so that a cavity does not spill through a pinhole or over the rim.
    seeds[(enclosure < MOUTH_ENCLOSURE) & ~sealed] = 3
    labels = watershed(-ndimage.distance_transform_edt(~wall) * (enclosure < MOUTH_ENCLOSURE), seeds, mask=~wall)
    cavities = np.zeros(wall.shape, np.int8)
    for label in (1, 2):
        if np.sum(labels == label) > SMALLEST_SHARE_OF_WALL * wall.sum():
            cavities[labels == label] = cavities.max() + 1
    return cavities


@compiled
def _enclosure(wall: Array, directions: Array) -> Array:
    """The share of rays from each voxel that meet the wall, sampled at every second voxel."""
    nx, ny, nz = wall.shape
    share = np.ones(wall.shape, np.float32)
    for i in range(0, nx, 2):
        for j in range(0, ny, 2):
            for k in range(0, nz, 2):
                hits = 0
                for dx, dy, dz in directions:
                    x, y, z = i + 1.0, j + 1.0, k + 1.0
                    while 0 <= x < nx and 0 <= y < ny and 0 <= z < nz:
                        if wall[int(x), int(y), int(z)]:
                            hits += 1
                            break
                        x, y, z = x + dx, y + dy, z + dz
                share[i : i + 2, j : j + 2, k : k + 2] = hits / len(directions)
    return share
