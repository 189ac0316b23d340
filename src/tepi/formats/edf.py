"""EDF and its 24-bit form BDF, with or without the + extensions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from tepi.formats.channels import BLOCK_VALUES, RATES_HZ, Channels, Stated, empty_signals, mv_per
from tepi.formats.reading import read_as

BDF_SIGNATURE = b"\xffBIOSEMI"
# The header has 256 bytes, and as many for each signal. Of those, 216 come before the samples in a data record.
HEADER_BYTES, BYTES_BEFORE_SAMPLE_COUNT = 256, 216
RECORD_COUNT, SIGNAL_COUNT = slice(236, 244), slice(252, 256)
BIOSEMI_TRIGGERS = "Status"


def read_edf(path: Path, stated: Stated) -> Channels:
    with read_as(path, "an EDF or BDF file", "Export it again, as one continuous recording."), path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        count = int(header[SIGNAL_COUNT])
        header += file.read(HEADER_BYTES * max(count, 0))
        start = HEADER_BYTES + BYTES_BEFORE_SAMPLE_COUNT * count
        record_values = sum(int(header[start + 8 * index :][:8]) for index in range(count))
        record_bytes = record_values * (3 if header.startswith(BDF_SIGNATURE) else 2)
        records = (path.stat().st_size - len(header)) // record_bytes
        if records < 1:
            raise ValueError("it holds no data")
        signals = _parsed(header, file.read(record_bytes), record_bytes).signals
        leads = _leads(signals)
        rate_hz, per_record = signals[leads[0]].sampling_frequency, signals[leads[0]].samples_per_data_record
        values = empty_signals(path, stated, records * per_record, len(leads), rate_hz)
        for first, block in _blocks(file, header, records, record_bytes, max(BLOCK_VALUES // record_values, 1)):
            if not block.is_continuous:
                raise ValueError("it has gaps")
            block_signals = block.signals
            for column, lead in enumerate(leads):
                data = block_signals[lead].data
                values[first * per_record :][: len(data), column] = data
        notes = []
        if records < int(header[RECORD_COUNT]):
            notes.append("The signal file ends before its header says that it does, and was read as far as it goes.")
        if passed_over := len(signals) - len(leads):
            notes.append(f"Channels that hold triggers or have another rate were passed over: {passed_over}.")
        chosen = [signals[lead] for lead in leads]
        return Channels(
            values=values,
            units=[signal.physical_dimension for signal in chosen],
            rate_hz=rate_hz,
            names=[signal.label.removeprefix("ECG ") for signal in chosen],
            flagged={column: "it is not calibrated" for column, own in enumerate(chosen) if not _is_calibrated(own)},
            notes=notes,
        )


def _leads(signals: Any) -> list[int]:
    """Choose the channels at the rate of the fastest voltage. Others hold such things as oxygen saturation or sound."""
    measured = {index: signal for index, signal in enumerate(signals) if signal.label != BIOSEMI_TRIGGERS}
    fast = [signal for signal in measured.values() if signal.sampling_frequency >= RATES_HZ[0]]
    voltages = [signal for signal in fast if mv_per(signal.physical_dimension)]
    rate_hz = max(signal.sampling_frequency for signal in voltages or measured.values())
    return [index for index, signal in measured.items() if signal.sampling_frequency == rate_hz]


def _is_calibrated(signal: Any) -> bool:
    """Without a range, the library would return bare counts."""
    try:
        return bool(signal.digital_min != signal.digital_max and signal.physical_min != signal.physical_max)
    except ValueError:
        return False


def _blocks(file: BinaryIO, header: bytes, records: int, record_bytes: int, step: int) -> Iterator[tuple[int, Any]]:
    """Yield a few data records at a time, since the library takes eight times a BDF file's size to read it whole."""
    for first in range(0, records, step):
        file.seek(len(header) + first * record_bytes)
        # Blocks overlap by a record, so that a gap between two is seen.
        yield first, _parsed(header, file.read(min(step + 1, records - first) * record_bytes), record_bytes)


def _parsed(header: bytes, data: bytes, record_bytes: int) -> Any:
    import edfio

    own_header = bytearray(header)
    own_header[RECORD_COUNT] = str(len(data) // record_bytes).ljust(8).encode()
    read = edfio.read_bdf if header.startswith(BDF_SIGNATURE) else edfio.read_edf
    return read(bytes(own_header) + data, header_encoding="latin-1")
