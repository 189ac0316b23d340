"""WFDB headers. The wfdb library drops every character outside ASCII from them, which turns µV into V."""

import re
from dataclasses import dataclass
from pathlib import Path

from tepi.errors import InputError
from tepi.limits import MOST_HEADER_BYTES, require_small_file

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# The time and date that may follow are not needed, and are written in many ways.
RECORD_LINE = re.compile(
    rf"[^\s/]+(?:/(?P<segments>\d{{1,9}}))?\s+(?P<signals>\d{{1,9}})"
    rf"(?:\s+(?P<rate>{NUMBER})(?:/\S+)?(?:\s+(?P<frames>\d{{1,18}})(?:\s.*)?)?)?"
)
SIGNAL_LINE = re.compile(
    rf"(?P<file>\S+)\s+(?P<layout>(?P<format>\d{{1,3}})(?:x(?P<per_frame>[1-9]\d{{0,8}}))?(?::\d+)?(?:\+\d+)?)"
    rf"(?:\s+(?P<gain>{NUMBER})(?:\((?P<baseline>{NUMBER})\))?(?:/(?P<unit>\S*))?"
    rf"(?P<numbers>(?:\s+{NUMBER}(?!\S)){{0,5}})(?:\s+(?P<name>.*))?)?"
)
SEGMENT_LINE = re.compile(r"(?P<name>\S+)\s+(?P<frames>\d{1,18})")
# The format's own defaults.
DEFAULT_RATE_HZ, DEFAULT_GAIN, DEFAULT_UNIT = 250.0, 200.0, "mV"
ABSENT = "~"


@dataclass(frozen=True)
class Signal:
    file: Path
    layout: str
    """The storage format, with any samples a frame, skew and byte offset."""
    format: int
    per_frame: int
    gain: float
    """Counts per unit, or 0 if the signal is not calibrated."""
    baseline: float
    first_count: float
    unit: str
    name: str


@dataclass(frozen=True)
class WfdbHeader:
    path: Path
    frame_rate_hz: float | None
    frames: int | None
    signals: list[Signal]
    segments: list[tuple[Path | None, int]]
    """Each segment's header, or None for a gap, and its frames."""


def header_of(path: Path) -> Path:
    """Return the header of a record that is named by its header or by its signal file."""
    if path.suffix.lower() == ".hea":
        return path
    return path.with_suffix(".HEA" if path.suffix.isupper() else ".hea")


def read_wfdb_header(path: Path) -> WfdbHeader:
    require_small_file(path, MOST_HEADER_BYTES)
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    numbered = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    lines = [(number, line) for number, line in numbered if line and not line.startswith("#")] or [(1, "")]

    def fields(pattern: re.Pattern[str], line: tuple[int, str], form: str) -> re.Match[str]:
        found = pattern.fullmatch(line[1])
        if not found or "\0" in line[1]:
            raise InputError(f"{path}, line {line[0]} is not as a WFDB header has it. Write it as: {form}.")
        return found

    record = fields(RECORD_LINE, lines[0], "name, signals, rate and samples, such as 'rec 12 500 5000'")
    count = int(record["segments"] or record["signals"])
    if len(lines) - 1 != count or not count:
        kind = "segments" if record["segments"] else "signals"
        raise InputError(
            f"{path}, line {lines[0][0]} announces {count} {kind}, and {len(lines) - 1} lines follow. "
            "Correct the number, or put a # before lines that are comments."
        )
    signals, segments = [], []
    for line in lines[1:]:
        if record["segments"]:
            found = fields(SEGMENT_LINE, line, "a segment's name and samples, such as 'rec_1 5000'")
            segment = None if found["name"] == ABSENT else path.parent / f"{found['name']}.hea"
            segments.append((segment, int(found["frames"])))
        else:
            form = "file, format, gain/unit, five numbers and name, such as 'rec.dat 16 1000/mV 16 0 0 0 0 V1'"
            signals.append(_signal(path, fields(SIGNAL_LINE, line, form)))
    return WfdbHeader(path, float(record["rate"] or 0) or None, int(record["frames"] or 0) or None, signals, segments)


def _signal(path: Path, found: re.Match[str]) -> Signal:
    # The numbers are the converter's resolution and zero, the first value, a checksum and a block size.
    numbers = [float(word) for word in (found["numbers"] or "").split()]
    zero = numbers[1] if len(numbers) > 1 else 0.0
    return Signal(
        file=path.parent / found["file"],
        layout=found["layout"],
        format=int(found["format"]),
        per_frame=int(found["per_frame"] or 1),
        gain=float(found["gain"] or 0),
        baseline=float(found["baseline"] or zero),
        first_count=numbers[2] if len(numbers) > 2 else zero,
        unit=found["unit"] or DEFAULT_UNIT,
        name=found["name"] or "",
    )


def wfdb_files(path: Path) -> list[Path]:
    """List the record's headers and signal files, as far as its headers can be read."""
    files = [header_of(path)]
    try:
        header = read_wfdb_header(files[0])
        files += [signal.file for signal in header.signals]
        for segment, _ in header.segments:
            if segment:
                files.append(segment)
                files += [signal.file for signal in read_wfdb_header(segment).signals]
    except InputError:
        # The reader reports it, for this row alone.
        pass
    return files
