"""The stages from a sheet's row to a result. The workflow runs each as a job, and the Python API runs them in turn."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

import tepi
from tepi.anatomy.heart import Heart, build_heart
from tepi.arrays import Array
from tepi.errors import InputError, blaming
from tepi.estimators import estimator_for
from tepi.forward.given_transfer import potentials_for
from tepi.forward.lead_field import LeadField, build_lead_field, with_potentials
from tepi.inputs.checks import inspect
from tepi.inputs.geometry import GivenHeart, read_heart, read_landmarks
from tepi.inputs.placement import Placement, check_handedness, read_placement
from tepi.inputs.references import read_subject_references
from tepi.inputs.sheet import Subject
from tepi.inputs.transfer_matrix import read_transfer
from tepi.parallel.backend import Backend
from tepi.posterior import Posterior
from tepi.results.assemble import assemble
from tepi.settings import Settings
from tepi.signals.beat import Beat

LEAST_LIKENESS = 0.3
SHOWN_TORSO_VERTICES = 1500


def signals(subject: Subject, settings: Settings) -> Beat:
    found = inspect(subject, settings)
    if found.problems or not found.beat:
        raise InputError(" ".join(found.problems))
    return found.beat


def anatomy(subject: Subject, settings: Settings) -> Heart:
    given = read_heart(subject)
    landmarks = read_landmarks(subject)
    with blaming(subject.heart[0]):
        heart = build_heart(given.surface, settings.points, settings.anatomy, landmarks, given.fibres)
    return replace(heart, notes=[*given.notes, *heart.notes])


def transfer(subject: Subject, settings: Settings, heart: Heart) -> LeadField:
    given = read_heart(subject)
    placed = _placement(subject, heart, given)
    check_handedness(subject, given.surface, placed.torso, heart.frame)
    electrodes = placed.electrodes
    field = build_lead_field(
        heart, placed.torso, placed.lungs, electrodes.positions_mm, settings.forward, electrodes.on_heart
    )
    notes = [*placed.notes, *field.notes]
    field = replace(field, notes=notes, assumed=placed.assumed, registration_error_mm=placed.registration_error_mm)
    matrix = read_transfer(subject, len(electrodes.names), len(given.vertices_mm))
    if matrix is None:
        return field
    theirs = potentials_for(heart, given.vertices_mm, matrix, given.is_volume, settings.forward)
    ours = field.potentials - field.potentials.mean(axis=1, keepdims=True)
    centred = theirs - theirs.mean(axis=1, keepdims=True)
    likeness = np.corrcoef(ours.ravel(), centred.ravel())[0, 1]
    if not abs(likeness) > LEAST_LIKENESS:
        raise InputError(
            f"{subject.transfer_matrix} is unlike what the geometry gives (r = {likeness:.2f}). Put its rows in the "
            "electrodes' order and its columns in the vertices'. It must act on the transmembrane potential."
        )
    # Its unit and sign convention are unknown, and the gain is fitted anyway.
    scale = np.sign(likeness) * ours.std() / centred.std()
    field = replace(
        field, notes=[*notes, f"The transfer matrix was given. It correlates {abs(likeness):.2f} with TEPI's."]
    )
    return with_potentials(heart, replace(field, assumed=False), scale * theirs, settings.forward)


def model(subject: Subject, settings: Settings, heart: Heart, field: LeadField) -> Any:
    """Build what the estimator shares among the recordings on one geometry, or return None if it has no such stage."""
    estimator = estimator_for(settings)
    if not estimator.has_model:
        return None
    placed = _placement(subject, heart, read_heart(subject))
    return estimator.build_model(heart, field, placed.torso, placed.lungs, settings)


def estimate(
    settings: Settings, heart: Heart, field: LeadField, beat: Beat, shared: Any, backend: Backend
) -> Posterior:
    """Fit the beat. `shared` is what `model` returned."""
    return estimator_for(settings).fit(heart, field, beat, shared, settings, backend)


def findings(
    subject: Subject, settings: Settings, heart: Heart, field: LeadField, beat: Beat, posterior: Posterior
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the datasets and attributes of posterior.h5."""
    given = read_heart(subject)
    references = read_subject_references(subject, given.surface, heart.cloud.points_mm, settings)
    found = estimator_for(settings).interpret(heart, field, beat, posterior, settings)
    datasets, attributes = assemble(heart, field, beat, posterior, found, references)
    torso = _placement(subject, heart, given).torso
    if torso:
        shown = torso.with_about(min(SHOWN_TORSO_VERTICES, len(torso.vertices_mm)))
        datasets |= {"torso/vertices_mm": shown.vertices_mm, "torso/faces": shown.faces}
    return datasets, attributes | {
        "subject": subject.subject,
        "estimator": settings.estimator,
        "settings": settings.model_dump_json(),
        "sheet_row": subject.model_dump_json(),
        "input_checksums": json.dumps(subject.checksums()),
        "software_version": tepi.__version__,
    }


def _placement(subject: Subject, heart: Heart, given: GivenHeart) -> Placement:
    """Recordings with different bad leads share it, so the check of each electrode is left to the signals stage."""
    return read_placement(subject, given.surface, heart.frame, checked=False)
