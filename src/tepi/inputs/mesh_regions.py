"""The cells of a mesh that are wall, where it also holds blood, a bath or other organs."""

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.from_labels import chosen_labels
from tepi.anatomy.tissues import patches_among, sort_tissues
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.formats.mesh import Mesh

FIBRE_NAMES = "fibres", "fibers", "fibre", "fiber", "f0", "lon", "fiber_direction", "fibre_direction"
TAG_NAMES = [
    "tag", "tags", "elemtag", "elemtags", "region", "regions", "label", "labels", "material", "materialid",
    "gmsh:physical", "medit:ref", "cellentityids", "id",
]  # fmt: skip
MOST_TAGS, VOXELS_ACROSS, WIDEST_SORTED_MM = 128, 70, 300.0
SHORTEST_FIBRE = 1e-6


def fibre_array(mesh: Mesh) -> str | None:
    return next((name for name in FIBRE_NAMES if name in mesh.data and mesh.data[name].shape[1:] == (3,)), None)


def wall_cells(mesh: Mesh, mm_per_unit: float, wall_labels: list[int], notes: list[str]) -> tuple[Mesh, Array | None]:
    """The mesh without the cells that are not wall, and the centre of the RV's blood in mm, if that is known."""
    if mesh.is_volume:
        mesh = mesh.solid()
    names = _tag_arrays(mesh)
    tags = mesh.data[names[0]].ravel().astype(int) if names else np.ones(mesh.cell_count, int)
    if wall_labels:
        if not names:
            raise InputError("its cells have no tags, so the sheet's wall_labels cannot apply. Leave that empty.")
        if len(names) > 1:
            raise InputError(f"the sheet's wall_labels may mean any of its arrays {some(names)}. Name one 'tag'.")
        return mesh.only(np.isin(tags, chosen_labels(wall_labels, np.unique(tags).tolist(), notes))), None
    if not mesh.is_volume:
        return mesh, None
    kept = _not_bath(mesh, mm_per_unit, tags)
    if not kept.all():
        notes.append(f"{np.sum(~kept):,} cells with no fibre were taken as blood or bath, and left out.")
        mesh, tags = mesh.only(kept), tags[kept]
    present, numbers = np.unique(tags, return_inverse=True)
    if not 1 < len(present) <= MOST_TAGS:
        return mesh, None
    labels, voxels = _as_image(mesh, mm_per_unit, numbers + 1)
    if VOXELS_ACROSS * voxels.spacing_mm > WIDEST_SORTED_MM:
        # It is a whole body, or in another unit. The check of its size says so.
        return mesh, None
    tissues = sort_tissues(labels, np.full(3, voxels.spacing_mm))
    left_out = np.setdiff1d(labels[labels != 0], tissues.wall) - 1
    wall_tags = np.delete(present, left_out).tolist()
    notes.append(f"The tags {some(wall_tags, MOST_TAGS)} were taken as wall. The sheet's wall_labels can say.")
    rv_mm = None if tissues.rv_blood is None else voxels.corner_mm + voxels.spacing_mm * tissues.rv_blood
    return mesh.only(np.isin(tags, wall_tags)), rv_mm


def _tag_arrays(mesh: Mesh) -> list[str]:
    """The array with a usual name for regions, or else every array that gives the cells a few whole numbers."""
    whole = [
        name
        for name, values in mesh.data.items()
        if values.size == len(values) == mesh.cell_count and np.all(np.mod(values, 1) == 0)
    ]
    if "gmsh:physical" in whole:
        # Its other tags number the pieces of the drawing, which are not the regions that its user named.
        whole = [name for name in whole if name != "gmsh:geometrical"]
    few = {name: len(np.unique(mesh.data[name])) for name in whole}
    usual = [name for name in TAG_NAMES if few.get(name, np.inf) <= MOST_TAGS]
    varied = [name for name in whole if 1 < few[name] <= MOST_TAGS]
    return [name for name in usual if name in varied][:1] or varied or usual[:1]


def _not_bath(mesh: Mesh, mm_per_unit: float, tags: Array) -> Array:
    """Simulators give blood and bath a fibre of no length. They often give scar one too, and that is wall."""
    name = fibre_array(mesh)
    if name is None or len(mesh.data[name]) != mesh.cell_count:
        return np.ones(mesh.cell_count, bool)
    live = np.linalg.norm(mesh.data[name], axis=1) > SHORTEST_FIBRE
    if live.all() or not live.any():
        return np.ones(mesh.cell_count, bool)
    regions = np.where(live, 1, 2 + np.unique(tags, return_inverse=True)[1])
    labels, voxels = _as_image(mesh, mm_per_unit, regions)
    inert = np.unique(labels[labels > 1]).tolist()
    return live | np.isin(regions, patches_among(labels, np.full(3, voxels.spacing_mm), inert))


def _as_image(mesh: Mesh, mm_per_unit: float, labels: Array) -> tuple[Array, Voxels]:
    """Each voxel has the label of the nearest cell, or 0 if it lies beyond that cell's corners."""
    centres = mesh.centres()
    first_corners = mesh.vertices[np.concatenate([corners[:, 0] for _, corners in mesh.cells])]
    reach_mm = mm_per_unit * np.linalg.norm(first_corners - centres, axis=1)
    centres_mm = mm_per_unit * centres
    voxels = Voxels.around(centres_mm, max(np.ptp(centres_mm, axis=0).max() / VOXELS_ACROSS, 1e-9))
    reach_mm = np.maximum(reach_mm, np.median(reach_mm))
    gaps_mm, nearest = KDTree(centres_mm).query(voxels.centres_mm(), distance_upper_bound=reach_mm.max())
    nearest = np.minimum(nearest, len(centres) - 1)
    return np.where(gaps_mm <= reach_mm[nearest], labels[nearest], 0).reshape(voxels.shape), voxels
