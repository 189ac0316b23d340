"""Exchanged cables in a standard ECG.

An infarct or a block changes what the heart does, but not how the nine electrodes relate to each other around it.
Each exchange is undone in turn, and a linear model scores how much the result looks like a rightly connected ECG.
The model is a conditional logit, so the difference between two scores is a log likelihood ratio.
calibration/cables.py fits it.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import combinations

import numpy as np

from tepi.arrays import Array, rms
from tepi.errors import InputError
from tepi.signals.beat import Beat
from tepi.signals.standard_leads import CHEST, LIMBS, lead_key

ELECTRODES = (*LIMBS, *CHEST)
QRS_PARTS, SHORTEST_QRS_MS, MOST_NAMED = 6, 40.0, 3
# Einthoven's leads, and the cable that makes each one flat when it is exchanged with the right leg's.
FLAT_LEADS = {
    "I": "both arm cables seem to be on the legs",
    "II": "the RA and RL cables seem to be exchanged",
    "III": "the LA and RL cables seem to be exchanged",
}
ADVICE = "Check the recording, and correct its channels. If they are right, put 'cables' in the sheet's skip_checks."


def _exchanges() -> dict[str, list[int]]:
    """List each mistake, with the order of the leads that undoes it."""
    found = {}
    for first, second in [*combinations(range(3), 2), *combinations(range(3, 9), 2)]:
        order = list(range(9))
        order[first], order[second] = second, first
        found[f"the {ELECTRODES[first].upper()} and {ELECTRODES[second].upper()} cables seem to be exchanged"] = order
    found["the RA cable seems to be on the left arm, LA on the left leg and LL on the right arm"] = [
        2,
        0,
        1,
        *range(3, 9),
    ]
    found["the RA cable seems to be on the left leg, LA on the right arm and LL on the left arm"] = [
        1,
        2,
        0,
        *range(3, 9),
    ]
    found["the cables V1 to V6 seem to be in reverse order"] = [0, 1, 2, 8, 7, 6, 5, 4, 3]
    return found


EXCHANGES = _exchanges()


@dataclass(frozen=True)
class CableModel:
    weights: list[float]
    warning_evidence: float
    refusal_evidence: list[float]
    """There is one for each exchange, since some are much easier to tell than others."""
    flat_share: float


@cache
def fitted_model() -> CableModel:
    return CableModel(**json.loads(files("tepi.signals").joinpath("cables.json").read_text(encoding="utf-8")))


def standard_qrs_mv(beat: Beat) -> Array | None:
    """Return the QRS at RA, LA, LL and V1 to V6 against Wilson's terminal, or None if the beat lacks any of that."""
    keys = [lead_key(name) for name in beat.names]
    timing = beat.timing
    if not set(ELECTRODES) <= set(keys) or timing.qrs_end_ms - timing.qrs_onset_ms < SHORTEST_QRS_MS:
        return None
    times_ms = np.arange(timing.qrs_onset_ms, timing.qrs_end_ms)
    qrs_mv = np.column_stack(
        [np.interp(times_ms, beat.time_ms, beat.signals_mv[:, keys.index(key)]) for key in ELECTRODES]
    )
    return qrs_mv - qrs_mv[:, :3].mean(axis=1, keepdims=True)


def features(qrs_mv: Array) -> Array:
    """Describe the QRS as it is (the first row), and with each exchange undone."""
    scaled = qrs_mv / (np.repeat([rms(qrs_mv[:, :3]), rms(qrs_mv[:, 3:])], [3, 6]) + 1e-12)
    relations = []
    for values in (scaled, np.diff(scaled, axis=0)):
        products = values.T @ values / np.sum(values**2)
        # The logarithm brings out the weak patterns, which tell how each lead follows from its neighbours.
        strengths, patterns = np.linalg.eigh(products)
        relations.append(patterns * np.log(strengths + 1e-3) @ patterns.T / 2)
        sizes = np.sqrt(products.diagonal() + 1e-4)
        relations.append(products / np.outer(sizes, sizes))
    course = np.array([part.mean(axis=0) for part in np.array_split(scaled, QRS_PARTS)])
    course /= np.sqrt(np.mean(course**2, axis=1, keepdims=True) + 0.01)
    rows, columns = np.triu_indices(len(ELECTRODES))
    orders = np.array([range(len(ELECTRODES)), *EXCHANGES.values()])
    pairs = [relation[orders[:, rows], orders[:, columns]] for relation in relations]
    return np.hstack(pairs + [part[orders] for part in course])


def limb_shares(qrs_mv: Array) -> Array:
    """Return the sizes of leads I, II and III, against the largest of them."""
    right_mv, left_mv, leg_mv = qrs_mv[:, :3].T
    sizes_mv = np.ptp([left_mv - right_mv, leg_mv - right_mv, leg_mv - left_mv], axis=1)
    return sizes_mv / (sizes_mv.max() + 1e-12)


def check_cables(qrs_mv: Array) -> list[str]:
    """Refuse an ECG whose cables are surely exchanged. Return a warning if they only may be."""
    model = fitted_model()
    shares = limb_shares(qrs_mv)
    if shares.min() < model.flat_share:
        lead, cause = list(FLAT_LEADS.items())[shares.argmin()]
        raise InputError(f"lead {lead} is nearly flat, so {cause}. {ADVICE}")
    scores = features(qrs_mv) @ model.weights
    evidence = scores[1:] - scores[0]
    likeliest = int(evidence.argmax())
    # Mistakes that differ by an exchange of LA and LL can seldom be told apart, so close rivals are named too.
    rivals = evidence >= max(evidence[likeliest] - model.warning_evidence, model.warning_evidence)
    named = sorted(index for index in np.argsort(-evidence)[:MOST_NAMED] if rivals[index])
    finding = ", or ".join(list(EXCHANGES)[index] for index in named)
    if evidence[likeliest] > model.refusal_evidence[likeliest]:
        raise InputError(f"{finding}. {ADVICE}")
    if evidence[likeliest] > model.warning_evidence:
        return [f"Warning: {finding}, though an unusual heart can look the same. Check the recording."]
    return []
