"""A recording in millivolts, and how every reader makes one from what its file holds."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.limits import require_small_recording

# Case folding turns the micro sign into the Greek letter. The last three prefixes are what becomes of either in a
# header that is not in its format's encoding.
MICRO = "u", "μ", "micro", "mc", "\ufffd", "âμ", "î¼"
MV_PER_PREFIX = {"": 1000.0, "m": 1.0, "milli": 1.0, "n": 1e-6, "nano": 1e-6} | dict.fromkeys(MICRO, 1e-3)
MV_PER_UNIT = {prefix + volt: mv for prefix, mv in MV_PER_PREFIX.items() for volt in ("v", "volt", "volts")}
RATES_HZ = 50, 100_000
# Larger recordings are held in single precision, which has as many bits as the best amplifiers.
MOST_DOUBLE_VALUES = 10_000_000
BLOCK_VALUES = 4_000_000
"""How many values a reader converts at a time."""


@dataclass(frozen=True)
class Recording:
    signals_mv: Array
    """Samples × channels, in double or single precision."""
    step_ms: float
    start_ms: float
    names: list[str] | None
    """None where the file has no channel names, and order decides."""
    flagged: dict[int, str] = field(default_factory=dict)
    """Channels that are not to be used, and why."""
    notes: list[str] = field(default_factory=list)
    """What was assumed or passed over. They go into results, so they quote nothing from the file."""


@dataclass(frozen=True)
class Stated:
    """What the sheet says of a signal file. It outranks the file."""

    unit: str | None = None
    rate_hz: float | None = None
    variable: str | None = None
    channels: int | None = None
    """How many are expected, which tells which way round a bare matrix is."""


@dataclass(frozen=True)
class Channels:
    """What a file holds, in its own units."""

    values: Array
    """Samples × channels."""
    units: list[str]
    rate_hz: float | None
    names: list[str] | None
    start_ms: float = 0.0
    flagged: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def mv_per(unit: str) -> float | None:
    """Return the size of a unit of voltage, or None for anything else."""
    return MV_PER_UNIT.get("".join(unit.split()).strip("[]()\0").casefold())


def precision_for(count: int) -> type[np.floating]:
    return np.float64 if count <= MOST_DOUBLE_VALUES else np.float32


def empty_signals(path: Path, stated: Stated, samples: int, channels: int, rate_hz: float) -> Array:
    """Check the limits, and return samples × channels of NaN for a reader to fill."""
    require_small_recording(path, samples, channels, _checked_rate_hz(path, stated, rate_hz))
    return np.full((samples, channels), np.nan, precision_for(samples * channels))


def in_millivolts(path: Path, stated: Stated, found: Channels) -> Recording:
    """Make the recording. The values are scaled in place, since they may take much of the memory."""
    rate_hz = _checked_rate_hz(path, stated, found.rate_hz)
    samples, channels = found.values.shape
    if not samples or not channels:
        raise InputError(f"{path} holds no signals. Export it again with them.")
    require_small_recording(path, samples, channels, rate_hz)
    units = [stated.unit or unit.strip() for unit in found.units]
    scales = [mv_per(unit) for unit in units]
    if all(units) and not any(scales):
        raise InputError(
            f"{path} gives the unit '{some(sorted(set(units)))}'. Put V, mV or uV in the sheet's signal_unit column."
        )
    notes, flagged = list(found.notes), dict(found.flagged)
    if "" in units and set(scales) <= {None, 1.0}:
        scales = [scale if unit else 1.0 for unit, scale in zip(units, scales)]
        notes.append("Signals that have no stated unit were taken to be in mV.")
    # A channel in another unit, such as a pressure, is no lead.
    for index, (unit, scale) in enumerate(zip(units, scales)):
        if scale is None:
            flagged[index] = "its unit is not a voltage" if unit else "it has no unit, unlike the other channels"
    signals_mv = found.values
    single_but_small = signals_mv.itemsize < np.dtype(precision_for(signals_mv.size)).itemsize
    if signals_mv.dtype not in (np.float32, np.float64) or single_but_small or not signals_mv.flags.writeable:
        signals_mv = signals_mv.astype(precision_for(signals_mv.size))
    with np.errstate(over="ignore", invalid="ignore"):
        signals_mv *= np.array([scale or np.nan for scale in scales], signals_mv.dtype)
    return Recording(signals_mv, 1000 / rate_hz, found.start_ms, found.names, flagged, notes)


def _checked_rate_hz(path: Path, stated: Stated, file_rate_hz: float | None) -> float:
    rate_hz = stated.rate_hz or file_rate_hz
    if not rate_hz:
        raise InputError(f"{path} gives no sampling rate. Put it in the sheet's sampling_rate_hz column.")
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise InputError(
            f"{path} is sampled at {rate_hz:g} Hz. Correct its times, or give the sheet's sampling_rate_hz."
        )
    return rate_hz
