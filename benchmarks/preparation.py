"""Measure how well recordings are prepared.

TEPI_REFERENCE_DATA=FOLDER python benchmarks/preparation.py [ecgs] [onsets] [memory]
"""

import csv
import os
import sys
import tracemalloc
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from tepi.errors import InputError
from tepi.formats.points import read_points
from tepi.formats.recordings import Recording, Stated, read_recording
from tepi.phantoms.raw import nominal_electrodes
from tepi.settings import SignalSettings
from tepi.signals.preparation import Electrodes, prepare_beat

# What each channel shows when the arm cables are exchanged, and its sign.
ARMS_EXCHANGED = {"i": ("i", -1), "ii": ("iii", 1), "iii": ("ii", 1), "avr": ("avl", 1), "avl": ("avr", 1)}


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def outcome(recording):
    """Return the beat, or None if it is refused, and all that was said of it."""
    try:
        beat = prepare_beat(recording, nominal_electrodes(), SignalSettings())
    except InputError as error:
        return None, str(error)
    return beat, " ".join(beat.notes)


def with_arms_exchanged(recording):
    names = [name.casefold() for name in recording.names]
    shown = [ARMS_EXCHANGED.get(name, (name, 1)) for name in names]
    columns = [sign * recording.signals_mv[:, names.index(name)] for name, sign in shown]
    return replace(recording, signals_mv=np.column_stack(columns))


def ecgs():
    for folder in ("ecg", "ecg/more"):
        counts = Counter()
        path = Path(os.environ["TEPI_REFERENCE_DATA"], folder)
        for row in rows_of(path / "subjects.tsv"):
            recording = read_recording(path / row["signals"])
            beat, said = outcome(recording)
            swapped_beat, said_of_swapped = outcome(with_arms_exchanged(recording))
            caught = "RA and LA" in said_of_swapped
            counts["records"] += 1
            counts["with nine leads"] += beat is not None and len(beat.leads) == 9
            counts["refused"] += beat is None
            counts["warned of cables"] += beat is not None and "cable" in said
            counts["with spikes blanked"] += "spike" in said
            counts["with a T end"] += beat is not None and beat.timing.t_end_ms is not None
            counts["swapped arms caught"] += caught
            counts["swapped arms refused"] += caught and swapped_beat is None
            if beat is None or "cable" in said:
                print(f"  {row['subject']}: {said}")
        print(f"{folder}: {dict(counts)}")


def onsets():
    errors_ms = {"conducted": [], "paced": []}
    for folder in ("simulated", "monodomain"):
        path = Path(os.environ["TEPI_REFERENCE_DATA"], folder)
        answers = {row["subject"]: row for row in rows_of(path / "answers.tsv")}
        for row in rows_of(path / "subjects.tsv"):
            answer, points = answers[row["subject"]], read_points(path / row["electrodes"], "mm")
            on_heart = answer["group"].startswith(("egm", "sock", "endo"))
            electrodes = Electrodes(points.names, points.positions_mm, np.full(len(points.names), on_heart))
            recording = read_recording(path / row["signals"], Stated(channels=len(points.names)))
            try:
                beat = prepare_beat(recording, electrodes, SignalSettings())
            except InputError as error:
                print(f"  {row['subject']} is refused: {error}")
                continue
            true_ms = np.nanmin(np.load(path / answer["truth"])["activation_ms"])
            kind = "paced" if "paced" in (answer["group"], answer.get("rhythm")) else "conducted"
            errors_ms[kind].append(beat.window_start_ms + beat.timing.qrs_onset_ms - true_ms)
    for kind, limit_ms in (("conducted", 6), ("paced", 20)):
        own_ms = np.array(errors_ms[kind])
        print(
            f"{kind}: {np.sum(np.abs(own_ms) <= limit_ms)} of {len(own_ms)} onsets within {limit_ms} ms, "
            f"errors from {own_ms.min():.1f} to {own_ms.max():.1f} ms"
        )


def memory(channels=256, seconds=300):
    """Print the peak beyond the recording itself, at 2 kHz with mains interference."""
    rng = np.random.default_rng(0)
    time_ms = np.arange(2000 * seconds) / 2
    since_ms = time_ms % 800
    waves = [np.exp(-(((since_ms - at) / width) ** 2)) for at, width in ((200, 10), (225, 12), (500, 50))]
    waves = np.array([*waves, 0.2 * np.sin(2 * np.pi * time_ms / 20)], np.float32)
    positions_mm = 100 * rng.normal(size=(channels, 3))
    weights = np.vstack([positions_mm.T / [[100], [100], [400]], rng.normal(size=channels)]).astype(np.float32)
    signals_mv = waves.T @ weights
    for block in np.array_split(signals_mv, seconds):
        block += 0.01 * rng.standard_normal(block.shape, np.float32)
    electrodes = Electrodes([f"E{number}" for number in range(channels)], positions_mm, np.zeros(channels, bool))
    tracemalloc.start()
    prepare_beat(Recording(signals_mv, 0.5, 0.0, None), electrodes, SignalSettings())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{channels} channels for {seconds} s: {peak / 1e6:.0f} MB, or {peak / len(time_ms):.0f} bytes a sample")


if __name__ == "__main__":
    parts = {"ecgs": ecgs, "onsets": onsets, "memory": memory}
    for name in sys.argv[1:] or parts:
        parts[name]()
