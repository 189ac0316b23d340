"""WFDB records, with any number of segments, signal files and samples a frame."""

import tempfile
from pathlib import Path

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError
from tepi.formats.channels import BLOCK_VALUES, Channels, Stated, empty_signals, mv_per
from tepi.formats.reading import read_as
from tepi.formats.wfdb_headers import DEFAULT_GAIN, DEFAULT_RATE_HZ, Signal, WfdbHeader, header_of, read_wfdb_header
from tepi.limits import require_small_file

# Three of the storage formats pack samples into parts of bytes. The rest are compressed, or hold nothing.
BYTES_PER_SAMPLE = {8: 1, 16: 2, 24: 3, 32: 4, 61: 2, 80: 1, 160: 2, 212: 3 / 2, 310: 4 / 3, 311: 4 / 3}
DIFFERENCES, NO_SAMPLES = 8, 0


def read_wfdb(path: Path, stated: Stated) -> Channels:
    require_small_file(path)
    if not header_of(path).exists():
        raise InputError(f"{path} has no WFDB header {header_of(path).name} beside it. If it is a table, name it .csv.")
    record = read_wfdb_header(header_of(path))
    with read_as(path, "a WFDB record", "Check that its signal files are whole, and are as its header says."):
        segments = [(read_wfdb_header(file) if file else None, frames) for file, frames in record.segments]
        segments = segments or [(record, record.frames or _frames_in_file(record))]
        if len({record.frame_rate_hz, *(header.frame_rate_hz for header, _ in segments if header)} - {None}) > 1:
            raise ValueError("its segments differ in rate")
        # The first segment lists every signal. If it has no length, the others hold some of them, in any order.
        listed = next(header for header, _ in segments if header).signals
        by_name = len(segments) > 1 and segments[0][1] == 0
        names = [signal.name for signal in listed]
        per_frame = max(signal.per_frame for signal in [s for s in listed if mv_per(s.unit)] or listed)
        rate_hz = per_frame * (record.frame_rate_hz or DEFAULT_RATE_HZ)
        values = empty_signals(path, stated, per_frame * sum(frames for _, frames in segments), len(listed), rate_hz)
        start = 0
        for header, frames in segments:
            if header and frames:
                columns = [names.index(s.name) for s in header.signals] if by_name else list(range(len(listed)))
                units = [listed[column].unit for column in columns]
                _fill(values[start : start + per_frame * frames], header, frames, columns, units)
            start += per_frame * frames
    notes = []
    if not record.frame_rate_hz and not stated.rate_hz:
        notes.append(f"The record states no sampling rate, so WFDB's {DEFAULT_RATE_HZ:g} Hz was assumed.")
    if not all(signal.gain for header, frames in segments if header and frames for signal in header.signals):
        notes.append(f"Where the record states no gain, WFDB's {DEFAULT_GAIN:g} counts a unit was assumed.")
    return Channels(values, [signal.unit for signal in listed], rate_hz, names if all(names) else None, notes=notes)


def _frames_in_file(header: WfdbHeader) -> int:
    first = header.signals[0]
    require_small_file(first.file)
    if first.format not in BYTES_PER_SAMPLE:
        raise InputError(f"{header.path} does not give the number of samples. Put it after the rate in its first line.")
    data_bytes = first.file.stat().st_size - int(first.layout.partition("+")[2] or 0)
    per_frame = sum(signal.per_frame for signal in header.signals if signal.file == first.file)
    return int(data_bytes / BYTES_PER_SAMPLE[first.format] / per_frame + 1e-6)


def _fill(values: Array, header: WfdbHeader, frames: int, columns: list[int], units: list[str]) -> None:
    """Read one segment into these columns, in these units."""
    import wfdb

    stored = [own for own in zip(header.signals, columns, units, strict=True) if own[0].format != NO_SAMPLES]
    signals = [signal for signal, _, _ in stored]
    per_frame = len(values) // frames
    block = max(BLOCK_VALUES // sum(signal.per_frame for signal in signals), 1)
    if any(signal.format == DIFFERENCES for signal in signals):
        block = frames
    with tempfile.TemporaryDirectory() as folder:
        record_name = _plain_record(Path(folder), signals, frames)
        for first in range(0, frames, block):
            last = min(first + block, frames)
            # By default the library would average each frame's samples into one. A frame more is needed to interpolate.
            counts = wfdb.rdrecord(record_name, first, min(last + 1, frames), smooth_frames=False).e_p_signal
            times = np.arange((last - first) * per_frame) / per_frame
            for (signal, column, unit), own in zip(stored, counts):
                if signal.per_frame != per_frame:
                    own = np.interp(times, np.arange(len(own)) / signal.per_frame, own)
                physical = (own[: len(times)] - signal.baseline) / (signal.gain or DEFAULT_GAIN)
                if signal.unit != unit:
                    physical *= (mv_per(signal.unit) or np.nan) / (mv_per(unit) or np.nan)
                values[first * per_frame : last * per_frame, column] = physical


def _plain_record(folder: Path, signals: list[Signal], frames: int) -> str:
    """Describe the signal files to the library in a header that it cannot misread, so that it returns their counts."""
    links: dict[Path, str] = {}
    lines = [f"record {len(signals)} 1 {frames}"]
    for signal in signals:
        if signal.file not in links:
            require_small_file(signal.file)
            links[signal.file] = f"signals{len(links)}.dat"
            (folder / links[signal.file]).symlink_to(signal.file.absolute())
        lines.append(f"{links[signal.file]} {signal.layout} 1(0)/adu 0 0 {signal.first_count:.0f} 0 0 s{len(lines)}")
    (folder / "record.hea").write_text("\n".join(lines))
    return str(folder / "record")
