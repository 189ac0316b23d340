"""The wall's surface from a label volume."""

import numpy as np
from scipy import ndimage

from tepi.anatomy.tissues import Tissues, sort_tissues
from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.surface import Surface, level_surface

MOST_LABELS = 32
THICK_SLICE_RATIO, FINEST_MM, WALL_VERTICES, APEX_MM = 2.0, 1.0, 12_000, 8.0


def wall_from_labels(
    labels: Array, to_mm: Array, wall_labels: list[int], notes: list[str]
) -> tuple[Surface, Array | None]:
    """The wall's surface and, if the RV's blood is labelled, its centre in mm.

    `to_mm` is the 4 × 4 matrix from voxel indices. With no `wall_labels`, what encloses what decides.
    """
    boxes = ndimage.find_objects((labels != 0).view(np.uint8))
    if not boxes:
        raise InputError("the image is empty. Give the segmentation of the ventricles.")
    # The thickest axis comes first.
    sizes_mm = np.linalg.norm(to_mm[:3, :3], axis=0)
    order = np.argsort(-sizes_mm, kind="stable")
    labels, sizes_mm = np.pad(labels[boxes[0]].transpose(order), [(0, 0), (3, 3), (3, 3)]), sizes_mm[order]
    extent_mm = (sizes_mm * labels.shape).max()
    if not 20 < extent_mm < 600:
        raise InputError(
            f"its labels span {extent_mm:.3g} mm. Correct the voxel sizes, or keep only the heart's labels."
        )
    present = np.unique(labels[labels != 0]).astype(int).tolist()
    if len(present) > MOST_LABELS:
        raise InputError(
            f"the image has {len(present)} different values. Give its segmentation, with a label a tissue."
        )
    thick_slices = sizes_mm[0] > THICK_SLICE_RATIO * sizes_mm[1]
    # A stack of thick slices stops anywhere, so its ends say nothing of what is enclosed.
    margin = 0 if thick_slices else 2
    try:
        tissues = sort_tissues(np.pad(labels, [(margin, margin), (0, 0), (0, 0)]), sizes_mm)
    except InputError:
        if not wall_labels:
            raise
        tissues = Tissues(wall_labels)
    if wall_labels:
        wall = np.isin(labels, chosen_labels(wall_labels, present, notes))
    else:
        wall = np.isin(labels, tissues.wall)
        notes.append(
            f"The labels {some(tissues.wall, MOST_LABELS)} were taken as wall. The sheet's wall_labels can say."
        )
    if not wall.any():
        raise InputError(f"no label is wall. It has {some(present)}: list the wall's in the sheet's wall_labels.")
    if thick_slices:
        notes.append(f"The wall was interpolated between slices {sizes_mm[0]:.3g} mm apart.")
        fields_mm = _slice_by_slice(wall, labels != 0, sizes_mm, notes)
    else:
        fields_mm = [_inside_mm(np.pad(wall, [(2, 2), (0, 0), (0, 0)]), sizes_mm)]
    spacing_mm = max(FINEST_MM, extent_mm / 150)
    step, shape = spacing_mm / sizes_mm, np.ceil(np.array(fields_mm[0].shape) * sizes_mm / spacing_mm).astype(int)
    fine_mm = [ndimage.affine_transform(f, step, output_shape=shape, order=1, mode="nearest") for f in fields_mm]
    surface = level_surface(ndimage.gaussian_filter(np.min(fine_mm, axis=0), 0.8), np.zeros(3), spacing_mm)

    def placed_mm(padded_indices: Array) -> Array:
        indices = padded_indices[..., np.argsort(order)] + [part.start for part in boxes[0]]
        return indices @ to_mm[:3, :3].T + to_mm[:3, 3]

    vertices_mm = placed_mm(surface.vertices_mm / sizes_mm - [2, 3, 3])
    rv_mm = None if tissues.rv_blood is None else placed_mm(tissues.rv_blood - [margin, 3, 3])
    return Surface(vertices_mm, surface.faces).with_about(WALL_VERTICES), rv_mm


def chosen_labels(wall_labels: list[int], present: list[int], notes: list[str]) -> list[int]:
    """Those of the sheet's labels that the file has. One sheet may list a scar's label for hearts with no scar."""
    absent = [label for label in wall_labels if label not in present]
    if len(absent) == len(wall_labels):
        raise InputError(f"no label is wall. It has {some(present, MOST_LABELS)}: correct the sheet's wall_labels.")
    if absent:
        notes.append(f"The heart has no label {some(absent)}, though the sheet's wall_labels lists it.")
    return [label for label in wall_labels if label in present]


def _inside_mm(mask: Array, sizes_mm: Array) -> Array:
    """The signed distance to the mask's boundary, which is positive inside."""
    if not mask.any():
        return np.full(mask.shape, -APEX_MM)
    inside_mm = ndimage.distance_transform_edt(mask, sizes_mm)
    outside_mm = ndimage.distance_transform_edt(~mask, sizes_mm)
    return np.where(mask, inside_mm - sizes_mm.min() / 2, sizes_mm.min() / 2 - outside_mm)


def _slice_by_slice(wall: Array, labelled: Array, sizes_mm: Array, notes: list[str]) -> list[Array]:
    """Return fields for the inside of the epicardium, the outside of the cavities, and the stack's extent.

    Each has two more slices at either end. A ring of wall may not overlap the next slice's, so the two contours are
    interpolated apart.
    """
    solid = np.array([ndimage.binary_fill_holes(layer) for layer in labelled])
    # Blood with no wall around it, as where only the RV's pool is labelled, is not part of the solid.
    for layer, own in zip(solid, wall):
        pools, _ = ndimage.label(layer & ~own)
        for pool in range(1, pools.max() + 1):
            shore = ndimage.binary_dilation(pools == pool) & (pools != pool)
            layer[pools == pool] = own[shore].mean() > 0.6

    def field_mm(mask: Array) -> Array:
        return np.pad([_inside_mm(layer, sizes_mm[1:]) for layer in mask], [(2, 2), (0, 0), (0, 0)], "edge")

    outer_mm, blood_mm = field_mm(solid), field_mm(solid & ~wall)
    filled = np.flatnonzero(wall.any(axis=(1, 2))) + 2
    apex, base = filled[[0, -1]] if solid[filled[0] - 2].sum() < solid[filled[-1] - 2].sum() else filled[[-1, 0]]
    down = int(np.sign(apex - base)) or 1
    if blood_mm[apex].max() > 0:
        notes.append("The slices stop short of the apex, so it was closed.")
        outer_mm[apex + down] = outer_mm[apex] - 0.6 * outer_mm[apex].max()
        blood_mm[apex + down] = blood_mm[apex] - 3 * blood_mm[apex].max()
        apex += down
    outer_mm[apex + down] = outer_mm[apex] - 1.6 * outer_mm[apex].max()
    blood_mm[apex + down] = -APEX_MM
    outer_mm[base - down], blood_mm[base - down] = outer_mm[base], blood_mm[base]
    slices = np.arange(len(outer_mm))
    within_mm = sizes_mm[0] * np.minimum(down * (slices - base) + 0.5, down * (apex - slices) + 1)
    return [outer_mm, -blood_mm, np.broadcast_to(within_mm[:, None, None], outer_mm.shape)]
