"""Signal tables and MATLAB `ts` structs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.matlab import read_struct
from tepi.formats.tables import parse_number, plain, read_table

MV_PER_UNIT = {"v": 1000.0, "mv": 1.0, "uv": 1e-3, "μv": 1e-3}
MS_PER_TIME_UNIT = {"ms": 1.0, "msec": 1.0, "s": 1000.0, "sec": 1000.0, "seconds": 1000.0}
TIME_HEADINGS: dict[str, float | None] = {"time": None, "t": None} | {
    f"{word}_{left}{unit}{right}": scale
    for word in ("time", "t")
    for left, right in (("", ""), ("[", "]"))
    for unit, scale in MS_PER_TIME_UNIT.items()
}


@dataclass(frozen=True)
class Recording:
    signals_mv: Array
    """Samples × channels."""
    step_ms: float
    start_ms: float
    names: list[str] | None
    """None where the file has no channel names, and order decides."""


def read_recording(path: Path, unit: str | None = None, rate_hz: float | None = None) -> Recording:
    """`unit` and `rate_hz` come from the sheet, and outrank what the file says."""
    return (_read_ts if path.suffix.lower() == ".mat" else _read_signal_table)(path, unit, rate_hz)


def _read_ts(path: Path, unit: str | None, rate_hz: float | None) -> Recording:
    struct = read_struct(path, ("potvals",))
    stated_unit = struct.get("unit")
    unit = unit or (stated_unit.strip() if isinstance(stated_unit, str) else "") or "mV"
    if unit.casefold() not in MV_PER_UNIT:
        raise InputError(f"{path} gives the unit '{unit}'. Put V, mV or uV in the sheet's signal_unit column.")
    try:
        rate_hz = rate_hz or parse_number(str(struct["samplefrequency"]).casefold().removesuffix("hz"))
    except (KeyError, ValueError):
        rate_hz = None
    if not rate_hz or not 0 < rate_hz < np.inf:
        raise InputError(f"{path} gives no sampling rate. Put it in the sheet's sampling_rate_hz column.")
    signals = np.asarray(struct["potvals"])
    if signals.ndim != 2 or signals.dtype.kind not in "fiu":
        raise InputError(f"{path}: potvals must be a numeric matrix, channels × samples.")
    return Recording(signals.T.astype(float) * MV_PER_UNIT[unit.casefold()], 1000 / rate_hz, 0.0, None)


def _read_signal_table(path: Path, unit: str | None, rate_hz: float | None) -> Recording:
    table = read_table(
        path,
        lambda headings: sum(map(bool, headings)) > 2 and any(heading in TIME_HEADINGS for heading in headings),
        "a column time_ms or time_s, then a column per electrode name",
    )
    headings = [plain(heading) for heading in table.header]
    clock = next(index for index, heading in enumerate(headings) if heading in TIME_HEADINGS)
    channels = [index for index in range(len(headings)) if index != clock]
    time = table.numbers([clock])[:, 0]
    step = (time[-1] - time[0]) / max(len(time) - 1, 1)
    # Rounded time stamps wobble by less than a step; a lost row does not.
    uneven = ~(np.abs(np.diff(time) - step) < 0.6 * step)
    if uneven.any() or not step > 0:
        line = table.line_numbers[int(np.argmax(uneven)) + 1 if uneven.any() else 0]
        raise InputError(f"{path}, line {line}: times must rise in even steps. Restore missing rows, or resample.")
    ms_per_unit = TIME_HEADINGS[headings[clock]]
    if rate_hz:
        step_ms = 1000 / rate_hz
    elif ms_per_unit:
        step_ms = step * ms_per_unit
    else:
        raise InputError(f"{path}: the time column has no unit. Name it time_ms or time_s, or give sampling_rate_hz.")
    signals_mv = table.numbers(channels) * MV_PER_UNIT[(unit or "mV").casefold()]
    start_ms = time[0] * (ms_per_unit or step_ms / step)
    return Recording(signals_mv, float(step_ms), float(start_ms), [table.header[index] for index in channels])
