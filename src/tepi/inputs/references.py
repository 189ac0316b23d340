"""What the sheet names for a result to be compared with, and the scar that it gives as known."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.evaluation.comparison import References
from tepi.formats.geometry_files import is_image
from tepi.formats.images import Image, read_image
from tepi.formats.mesh import Mesh
from tepi.formats.meshes import read_mesh
from tepi.formats.points import read_placed_values
from tepi.formats.spaces import in_space, stated_space
from tepi.inputs.catheter_map import RegisteredMap
from tepi.inputs.catheter_signals import aligned_map
from tepi.inputs.geometry import mm_per_unit, row_space
from tepi.inputs.placement import FARTHEST_FROM_HEART_MM, stated_site_mm
from tepi.inputs.sheet import Subject
from tepi.settings import Settings
from tepi.signals.beat import KnownScar
from tepi.surface import Surface

SCAR_NAMES = "scar", "infarct", "label", "labels"
# Most of a mask's voxels lie within the first of the wall. Turning a mask must bring it nearer by the second.
FARTHEST_MASK_MM, CLEARLY_NEARER_MM = 5.0, 1.0
MASK_SAMPLES = 2000
LARGEST_KNOWN_SHARE = 0.7

PlacedValues = tuple[Array, Array]


def read_subject_references(
    subject: Subject,
    heart: Surface,
    points_mm: Array,
    settings: Settings,
    catheter_map: RegisteredMap | None = None,
    notes: list[str] | None = None,
) -> References:
    """The scar is sampled at `points_mm`. A catheter map supplies the measured maps that the sheet does not.

    What had to be assumed is added to `notes`.
    """
    voltage = _measured(subject.reference_voltage, "bipolar_mv", subject, heart)
    activation = _measured(subject.reference_activation, "activation_ms", subject, heart)
    if catheter_map:
        found = catheter_map
        beats = aligned_map(subject, found, settings.signals)
        kept = ~np.isin(np.arange(len(found.positions_mm)), list(beats.recording.flagged))

        def valid(values: Array) -> PlacedValues | None:
            own = kept & np.isfinite(values)
            return (found.positions_mm[own], values[own]) if own.any() else None

        voltage = voltage or valid(found.points.bipolar_mv)
        activation = activation or valid(found.points.activation_ms - beats.shifts_ms)
    scar = None
    if subject.reference_scar:
        scar = scar_at(subject, subject.reference_scar, heart, points_mm, [] if notes is None else notes)
    return References(
        scar=scar,
        scar_samples=_scar_samples(subject, points_mm),
        voltage=voltage,
        activation=activation,
        pacing_site_mm=stated_site_mm(subject, heart, "reference_pacing_site"),
        segments=subject.reference_segments,
        extent_percent=subject.reference_extent_percent,
        centroid_segments=subject.reference_centroid,
    )


def read_known_scar(subject: Subject, heart: Surface, points_mm: Array, notes: list[str]) -> KnownScar | None:
    if not subject.known_scar:
        return KnownScar(points_mm, np.zeros(len(points_mm), bool)) if subject.known_scar_free else None
    scar = scar_at(subject, subject.known_scar, heart, points_mm, notes)
    if scar.mean() > LARGEST_KNOWN_SHARE:
        raise InputError(
            f"{subject.known_scar} marks {scar.mean():.0%} of the wall as scar. List only the scar's labels in the "
            "sheet's scar_labels, or give a mask of the scar alone."
        )
    return KnownScar(points_mm, scar)


def _measured(path: Path | None, column: str, subject: Subject, heart: Surface) -> PlacedValues | None:
    if path is None:
        return None
    positions_mm, values = read_placed_values(path, subject.length_unit, [column])
    gap_mm = np.median(heart.distance_mm(positions_mm))
    if gap_mm > FARTHEST_FROM_HEART_MM:
        raise InputError(f"{path}: its points lie about {gap_mm:.0f} mm from the wall. Give them in the heart's frame.")
    return positions_mm, values[:, 0]


def scar_at(subject: Subject, path: Path, heart: Surface, points_mm: Array, notes: list[str]) -> Array:
    """Whether each point is scar, by a mask or by a mesh's labels."""
    if is_image(path):
        image = read_image(path)
        scar_labels = _scar_labels(subject, path, np.unique(image.labels), notes)
        labels = _on_the_wall(subject, path, image, np.isin(image.labels, scar_labels), heart, notes).at(points_mm)
        return np.isin(labels, scar_labels)
    mesh = read_mesh(path)
    places_mm, labels = _placed_labels(subject, path, mesh)
    gaps_mm, nearest = KDTree(places_mm).query(points_mm)
    if np.median(gaps_mm) > FARTHEST_FROM_HEART_MM:
        raise InputError(f"{path} does not overlap the wall. Give it in the heart's frame and unit.")
    return np.isin(labels[nearest], _scar_labels(subject, path, np.unique(labels), notes))


def _scar_samples(subject: Subject, points_mm: Array) -> PlacedValues | None:
    """Return the reference scar's own points and mask, if it is given as bare points of the wall."""
    path = subject.reference_scar
    if not path or is_image(path):
        return None
    mesh = read_mesh(path)
    if any(kind != "vertex" for kind, _ in mesh.cells):
        return None
    places_mm, labels = _placed_labels(subject, path, mesh)
    if KDTree(points_mm).query(places_mm)[0].max() > FARTHEST_FROM_HEART_MM:
        return None
    return places_mm, np.isin(labels, _scar_labels(subject, path, np.unique(labels), []))


def _placed_labels(subject: Subject, path: Path, mesh: Mesh) -> PlacedValues:
    scalars = [name for name, values in mesh.data.items() if values.size == len(values) and "gmsh" not in name]
    names = [name for name in SCAR_NAMES if name in scalars][:1] or scalars
    if len(names) != 1:
        raise InputError(f"{path} has {len(names)} arrays of labels ({some(names)}). Name the scar's 'scar'.")
    places_mm = in_space(mesh.places_of(names[0]) * mm_per_unit(mesh, subject), stated_space(path), row_space(subject))
    return places_mm, mesh.data[names[0]].ravel()


def _scar_labels(subject: Subject, path: Path, values: Array, notes: list[str]) -> list[float]:
    present = values[values != 0].tolist()
    if not subject.scar_labels:
        if len(present) > 1:
            raise InputError(f"{path} has the labels {some(present)}. List those of scar in the sheet's scar_labels.")
        return present
    absent = [label for label in subject.scar_labels if label not in values]
    # A segmentation of a healthy heart lacks the scar's labels. A mask of one label holds nothing but its scar.
    if len(absent) == len(subject.scar_labels) and len(present) == 1:
        raise InputError(f"{path} has only the label {present[0]:g}. Correct the sheet's scar_labels, or empty it.")
    if absent:
        notes.append(f"The reference has no label {some(absent)}, though the sheet's scar_labels lists it.")
    return list(subject.scar_labels)


def _on_the_wall(subject: Subject, path: Path, image: Image, scar: Array, heart: Surface, notes: list[str]) -> Image:
    """The image in the row's frame, unless its scar lies on the wall only in the other of LPS and RAS."""
    if image.space not in (None, row_space(subject)):
        image = image.turned()
    if not scar.any():
        return image

    def gaps_mm(placed: Image) -> Array:
        centres_mm = placed.centres_mm(scar)
        centres_mm = centres_mm[:: -(-len(centres_mm) // MASK_SAMPLES)]
        return heart.distance_mm(centres_mm) * ~heart.contains(centres_mm)

    as_stated_mm, turned_mm = gaps_mm(image), gaps_mm(image.turned())
    turn = turned_mm.mean() < min(as_stated_mm.mean() - CLEARLY_NEARER_MM, CLEARLY_NEARER_MM)
    if not turn and np.median(as_stated_mm) > FARTHEST_MASK_MM:
        raise InputError(f"{path} does not overlap the wall, in LPS or in RAS. Give it in the heart's frame and unit.")
    if turn:
        notes.append("The scar's mask lies on the wall only if LPS and RAS are exchanged, so they were.")
    return image.turned() if turn else image
