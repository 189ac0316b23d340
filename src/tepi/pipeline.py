"""The stages from a sheet's row to a result. The workflow runs each as a job, and the Python API runs them in turn.

Each file is read by one stage, which hands on what the later ones need of it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import tepi
from tepi.anatomy.heart import Heart, build_heart
from tepi.assembly import assemble
from tepi.errors import InputError, blaming
from tepi.estimators import Recorded, estimator_for, fitted_with
from tepi.forward.given_transfer import with_given_transfer
from tepi.forward.lead_field import LeadField, build_lead_field
from tepi.inputs.geometry import GivenHeart, read_heart
from tepi.inputs.geometry_checks import check_position
from tepi.inputs.placement import Placement, check_electrodes, read_placement, stated_site_mm
from tepi.inputs.recording import read_beat
from tepi.inputs.references import read_known_scar, read_subject_references
from tepi.inputs.sheet import BODY_COLUMNS, HEART_COLUMNS, Subject
from tepi.inputs.transfer_matrix import read_transfer
from tepi.parallel.backend import Backend
from tepi.posterior import Posterior
from tepi.results.provenance import provenance
from tepi.results.result import Result
from tepi.settings import Settings
from tepi.signals.beat import Beat

SHOWN_TORSO_VERTICES = 1500


@dataclass(frozen=True)
class Anatomy:
    given: GivenHeart
    heart: Heart


@dataclass(frozen=True)
class Transfer:
    placement: Placement
    lead_field: LeadField


def anatomy(subject: Subject, settings: Settings) -> Anatomy:
    given = read_heart(subject)
    with blaming(subject.heart_name):
        heart = build_heart(given.surface, settings.points, settings.anatomy, given.landmarks, given.fibres)
    return Anatomy(given, replace(heart, notes=[*given.notes, *heart.notes]))


def transfer(subject: Subject, settings: Settings, anatomy: Anatomy) -> Transfer:
    given, heart = anatomy.given, anatomy.heart
    placed = read_placement(subject, given.surface, heart.frame)
    electrodes = placed.electrodes
    unchecked = check_position(subject, given.surface, placed.torso, heart.frame, electrodes)
    matrix = read_transfer(subject, len(electrodes.names), len(given.vertices_mm))
    forward, rng = settings.forward, np.random.default_rng(settings.forward.electrode_error_seed)
    positions_mm = rng.normal(electrodes.positions_mm, forward.electrode_error_mm)
    field = build_lead_field(heart, placed.torso, placed.lungs, positions_mm, forward, electrodes.on_heart)
    notes = [*placed.notes, *unchecked, *field.notes]
    field = replace(field, notes=notes, assumed=placed.assumed, registration_error_mm=placed.registration_error_mm)
    if matrix is not None:
        with blaming(subject.transfer_matrix):
            field = with_given_transfer(heart, field, given.vertices_mm, matrix, given.is_volume, settings.forward)
    return Transfer(placed, field)


def signals(subject: Subject, settings: Settings, anatomy: Anatomy, transfer: Transfer) -> Beat:
    surface = anatomy.given.surface
    # Recordings with different bad leads share a placement, so its electrodes are checked here.
    check_electrodes(subject, surface, transfer.placement)
    beat = read_beat(subject, transfer.placement, settings)
    notes, points_mm = list(beat.notes), np.vstack([anatomy.heart.cloud.points_mm, anatomy.heart.grid.points_mm])
    known_scar = read_known_scar(subject, surface, points_mm, notes)
    site_mm = stated_site_mm(subject, surface, "pacing_site")
    return replace(beat, pacing_site_mm=site_mm, known_scar=known_scar, notes=notes)


def model(settings: Settings, anatomy: Anatomy, transfer: Transfer) -> Any:
    """Build what the estimator shares among the recordings on one geometry, which may be None."""
    placed = transfer.placement
    return estimator_for(settings).build_model(anatomy.heart, transfer.lead_field, placed.torso, placed.lungs, settings)


def estimate_together(settings: Settings, stages: list[dict[str, Any]], backend: Backend) -> list[Posterior]:
    """Estimate one beat, or those of a fit_group. For each, `stages` holds what the earlier stages gave."""
    recordings = [
        Recorded(own["anatomy"].heart, own["transfer"].lead_field, own["signals"], own.get("model")) for own in stages
    ]
    if not all(np.array_equal(own.heart.cloud.points_mm, recordings[0].heart.cloud.points_mm) for own in recordings):
        raise InputError("The torsos of this fit_group bring its heart into different frames. Give its rows one torso.")
    return estimator_for(settings).fit_together(recordings, settings, backend)


def findings(
    subject: Subject,
    settings: Settings,
    anatomy: Anatomy,
    transfer: Transfer,
    signals: Beat,
    estimate: Posterior,
    checksums: dict[str, str],
) -> Result:
    """`checksums` are those of the subject's files, from before the first stage read any."""
    heart, field, placed = anatomy.heart, transfer.lead_field, transfer.placement
    notes: list[str] = []
    references = read_subject_references(
        subject, anatomy.given.surface, heart.cloud.points_mm, settings, placed.catheter_map, notes
    )
    if (subject.fit_group or signals.known_scar) and not estimator_for(settings).uses_what_is_known:
        notes.append(f"The estimator {settings.estimator} does not use the columns fit_group and known_scar.")
    found = estimator_for(settings).interpret(heart, field, signals, estimate, settings)
    beat = replace(signals, notes=[*signals.notes, *notes])
    datasets, attributes = assemble(heart, field, beat, estimate, found, references)
    if placed.torso:
        shown = placed.torso.with_about(min(SHOWN_TORSO_VERTICES, len(placed.torso.vertices_mm)))
        datasets |= {"torso/vertices_mm": shown.vertices_mm, "torso/faces": shown.faces}
    attributes |= provenance(subject, checksums, heart.cloud.points_mm, anatomy.given.image_space)
    attributes |= {
        "beats_fitted_together": len(fitted_with(subject, settings)) or 1,
        "estimator": settings.estimator,
        "settings": settings.model_dump_json(),
        "software_version": tepi.__version__,
    }
    return Result(datasets, attributes)


def reconstruct(subject: Subject, settings: Settings, backend: Backend) -> Result:
    """Run every stage in turn."""
    checksums = subject.checksums()
    rows = fitted_with(subject, settings) or [subject]
    geometries: dict[str, dict[str, Any]] = {}
    stages: list[dict[str, Any]] = []
    for row in rows:
        key = row.model_dump_json(include={*HEART_COLUMNS, *BODY_COLUMNS})
        if key not in geometries:
            built: dict[str, Any] = {"anatomy": anatomy(row, settings)}
            geometries[key] = built | {"transfer": transfer(row, settings, **built)}
        stages.append(geometries[key] | {"signals": signals(row, settings, **geometries[key]), "geometry": key})
    models = {key: model(settings, **geometry) for key, geometry in geometries.items()}
    posteriors = estimate_together(settings, [own | {"model": models[own["geometry"]]} for own in stages], backend)
    index = [row.subject for row in rows].index(subject.subject)
    own = stages[index]
    return findings(subject, settings, own["anatomy"], own["transfer"], own["signals"], posteriors[index], checksums)
