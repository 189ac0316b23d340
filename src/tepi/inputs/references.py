"""What the sheet names for a result to be compared with."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.evaluation.comparison import References
from tepi.formats.geometry_files import is_image
from tepi.formats.images import read_image
from tepi.formats.meshes import read_mesh
from tepi.formats.points import read_placed_values
from tepi.inputs.catheter_map import aligned_map, registered_map
from tepi.inputs.geometry import mm_per_unit
from tepi.inputs.placement import FARTHEST_FROM_HEART_MM, stated_site_mm
from tepi.inputs.sheet import Subject
from tepi.settings import Settings
from tepi.surface import Surface

SCAR_NAMES = "scar", "infarct", "label", "labels"


def read_subject_references(subject: Subject, heart: Surface, points_mm: Array, settings: Settings) -> References:
    """The scar is sampled at `points_mm`. A catheter map supplies the measured maps that the sheet does not."""
    voltage, activation = (
        _near(path, heart, *read_placed_values(path, subject.length_unit, [column])) if path else None
        for path, column in ((subject.reference_voltage, "bipolar_mv"), (subject.reference_activation, "activation_ms"))
    )
    if subject.catheter_map:
        found, beats = registered_map(subject, heart), aligned_map(subject, heart, settings.signals)
        kept = ~np.isin(np.arange(len(found.positions_mm)), [*beats.recording.flagged])

        def valid(values: Array) -> tuple[Array, Array] | None:
            own = kept & np.isfinite(values)
            return (found.positions_mm[own], values[own]) if own.any() else None

        voltage = voltage or valid(found.points.bipolar_mv)
        activation = activation or valid(found.points.activation_ms - beats.shifts_ms)
    return References(
        scar=_scar_at(subject, subject.reference_scar, points_mm) if subject.reference_scar else None,
        voltage=voltage,
        activation=activation,
        pacing_site_mm=stated_site_mm(subject, heart, "reference_pacing_site"),
        segments=subject.reference_segments,
        extent_percent=subject.reference_extent_percent,
        centroid_segments=subject.reference_centroid,
    )


def _near(path: Path, heart: Surface, positions_mm: Array, values: Array) -> tuple[Array, Array]:
    if (gap_mm := np.median(heart.distance_mm(positions_mm))) > FARTHEST_FROM_HEART_MM:
        raise InputError(f"{path}: its points lie about {gap_mm:.0f} mm from the wall. Give them in the heart's frame.")
    return positions_mm, values[:, 0]


def _scar_at(subject: Subject, path: Path, points_mm: Array) -> Array:
    if is_image(path):
        image = read_image(path)
        labels, present = image.at(points_mm), np.unique(image.labels)
        gap_mm = 0 if labels.any() or not present.any() else np.inf
    else:
        mesh = read_mesh(path)
        scalars = [name for name, values in mesh.data.items() if values.size == len(values) and "gmsh" not in name]
        if len(names := [name for name in SCAR_NAMES if name in scalars][:1] or scalars) != 1:
            raise InputError(f"{path} has {len(names)} arrays of labels ({some(names)}). Name the scar's 'scar'.")
        gaps_mm, nearest = KDTree(mesh.places_of(names[0]) * mm_per_unit(mesh, subject)).query(points_mm)
        labels, present = mesh.data[names[0]].ravel()[nearest], np.unique(mesh.data[names[0]])
        gap_mm = np.median(gaps_mm)
    if gap_mm > FARTHEST_FROM_HEART_MM:
        raise InputError(f"{path} does not overlap the wall. Give it in the heart's frame and unit.")
    if not subject.scar_labels and np.count_nonzero(present) > 1:
        raise InputError(f"{path} has the labels {some(present)}. List those of scar in the sheet's scar_labels.")
    return np.isin(labels, subject.scar_labels) if subject.scar_labels else labels != 0
