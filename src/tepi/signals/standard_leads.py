"""The leads of the standard ECG: their many spellings, and the sums that define the limb leads."""

import re
import unicodedata

import numpy as np

from tepi.arrays import Array, rms
from tepi.errors import InputError
from tepi.formats.tables import plain

LIMBS = "ra", "la", "ll"
CHEST = "v1", "v2", "v3", "v4", "v5", "v6"
LIMB_LEADS = {
    "i": (-1, 1, 0),
    "ii": (-1, 0, 1),
    "iii": (0, -1, 1),
    "avr": (1, -0.5, -0.5),
    "avl": (-0.5, 1, -0.5),
    "avf": (-0.5, -0.5, 1),
}
"""Each is a weighted sum of the potentials at RA, LA and LL."""
LIMB_SUMS = LIMB_LEADS | {"-avr": (-1, 0.5, 0.5)}
"""Cabrera's order shows aVR upside down."""
UNUSED_LEADS = "vx", "vy", "vz"
# How far the limb leads may stray from their sums, and their gains from each other.
SUM_TOLERANCE, GAIN_TOLERANCE = 0.2, 1.1

_WORDS_AROUND = r"mdc|ecg|ekg|lead|leads|ableitung|abl|derivation|derivacion|derivazione|derivacao|der|afleiding"
_ALIASES = (
    {name: name for name in (*LIMB_LEADS, *LIMBS, *CHEST, *UNUSED_LEADS)}
    | {prefix + "i" * number: "i" * number for prefix in ("d", "l") for number in (1, 2, 3)}
    | {"avrneg": "-avr", "negavr": "-avr", "minusavr": "-avr", "avrinv": "-avr", "invavr": "-avr"}
)
# These also name the electrodes of vests and socks, so they count only among the leads of a standard ECG.
_ALIASES_IN_CONTEXT = (
    {f"{prefix}{number}": "i" * number for prefix in ("", "d", "l") for number in (1, 2, 3)}
    | {f"c{number}": f"v{number}" for number in range(1, 7)}
    | {"x": "vx", "y": "vy", "z": "vz"}
)
MOST_STANDARD_CHANNELS = 20


def _bare(name: str) -> tuple[str, bool]:
    """Return a name without its decoration, and whether it carries a minus sign."""
    text = unicodedata.normalize("NFKD", name).casefold().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    negated = re.search(r"(^|[\s_(])-\s*avr|\(-\)\s*avr", text) is not None
    return re.sub(rf"^({_WORDS_AROUND})*|({_WORDS_AROUND})*$", "", re.sub(r"[\W_]", "", text)), negated


def lead_key(name: str) -> str:
    """Return what is compared of a channel's or an electrode's name."""
    bare, negated = _bare(name)
    return "-avr" if negated and bare == "avr" else _ALIASES.get(bare, plain(name))


def standard_keys(names: list[str]) -> list[str]:
    """Return the keys of a standard ECG's channels, among which D1 is lead I, and C1 is V1."""
    keys = [lead_key(name) for name in names]
    if len(names) > MOST_STANDARD_CHANNELS or not set(keys) & {*LIMB_SUMS, *CHEST}:
        return keys
    guesses = [_ALIASES_IN_CONTEXT.get(_bare(name)[0], key) for name, key in zip(names, keys)]
    return [key if guess in keys else guess for key, guess in zip(keys, guesses)]


def limb_weights(keys: list[str]) -> Array:
    """Return the matrix that turns these limb leads into the potentials of RA, LA and LL against Wilson's terminal."""
    sums = np.array([LIMB_SUMS[key] for key in keys], float).reshape(-1, 3)
    if len(keys) < 2 or np.linalg.matrix_rank(sums) < 2:
        raise InputError("a standard ECG needs at least two good leads among I, II, III, aVR, aVL and aVF.")
    return np.linalg.pinv(sums)


def require_einthovens_law(leads_mv: Array, keys: list[str], step_ms: float, check_gains: bool) -> None:
    """Refuse limb leads that are not the sums that their names say."""
    lag = max(round(20 / step_ms), 1)
    if len(keys) < 3 or len(leads_mv) < 2 * lag:
        return
    sums = np.array([LIMB_SUMS[key] for key in keys], float)
    excess = np.eye(len(keys)) - sums @ np.linalg.pinv(sums)
    # Changes do not see each lead's own baseline filter, and the typical stretch does not see an artefact.
    changes_mv = np.nan_to_num(leads_mv[lag:] - leads_mv[:-lag], posinf=0, neginf=0)
    stretches = np.array_split(changes_mv, max(int(len(changes_mv) * step_ms / 1500), 1))
    stretches = [part for part in stretches if part.any()]
    if not stretches:
        return
    misfits = [rms(part @ excess, 0).max() / rms(part, 0).max() for part in stretches]
    typical = int(np.argsort(misfits)[(len(misfits) - 1) // 2])
    changes_mv = stretches[typical]

    # The gains that best restore the sums are the least eigenvector of a quadratic form.
    sizes_mv = rms(changes_mv, 0) + 1e-12
    scaled = changes_mv / sizes_mv
    gains = np.linalg.eigh(excess * (scaled.T @ scaled))[1][:, 0] / sizes_mv
    gains /= np.median(gains) or 1
    restored_mv = changes_mv * gains
    explained = rms(restored_mv @ excess) * rms(changes_mv) < 0.4 * rms(changes_mv @ excess) * rms(restored_mv)
    if check_gains and explained and gains.min() > 0 and gains.max() > GAIN_TOLERANCE * gains.min():
        raise InputError(
            f"the limb leads add up (II = I + III) only if their gains differ by a factor of "
            f"{gains.max() / gains.min():.2f}. Each lead seems scaled by itself, which distorts the chest leads too. "
            "Export the ECG with its true gains, or correct them in its header."
        )
    if misfits[typical] > SUM_TOLERANCE:
        raise InputError("the limb leads do not add up (II = I + III). Correct their names, or list some in bad_leads.")


def require_own_ranges(leads_mv: Array) -> None:
    """Refuse leads that all span the same range, as they do once each has been normalised."""
    spans_mv = np.fmax.reduce(leads_mv) - np.fmin.reduce(leads_mv)
    if len(spans_mv) >= 6 and spans_mv.min() > 0.99 * spans_mv.max():
        raise InputError(
            "every lead spans the same range, so each seems scaled by itself. Export the ECG with its true gains, "
            "or correct them in its header."
        )
