"""A cohort's recordings, gathered into patients."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tepi.arrays import Array
from tepi.evaluation.cohort import Recording
from tepi.evaluation.electrophysiology import MEASURES

SCAR_MEASURES = "scar_volume_ml", "infarct_extent_percent"
OTHER_MEASURES = "wall_volume_ml", "fit_correlation", "reference_scar_volume_ml", *MEASURES
LABELS = {
    "scar_volume_ml": "Scar volume (mL)",
    "infarct_extent_percent": "Scar (% of the LV)",
    **{name: f"{label} (ms)" for name, label in MEASURES.items()},
    "wall_volume_ml": "Wall volume (mL)",
    "fit_correlation": "Fit to the signals (r)",
}


@dataclass(frozen=True)
class Patient:
    name: str
    scar_status: str
    measures: dict[str, float]
    columns: dict[str, str]
    scar_share: Array | None


def patients_of(recordings: list[Recording]) -> list[Patient]:
    """List those with a finished recording. One whose recordings disagree about scar is undetermined."""
    by_patient = defaultdict(list)
    for recording in recordings:
        if recording.row["status"] == "done":
            by_patient[recording.patient].append(recording)
    return [_patient(name, own) for name, own in by_patient.items()]


def _patient(name: str, recordings: list[Recording]) -> Patient:
    decided = [recording for recording in recordings if recording.row["scar_status"] != "undetermined"]
    if len({recording.row["scar_status"] for recording in decided}) > 1:
        decided = []
    status = decided[0].row["scar_status"] if decided else "undetermined"
    measures = _medians(decided, SCAR_MEASURES) | _medians(recordings, OTHER_MEASURES)
    columns = {
        heading: " / ".join(sorted({recording.columns[heading] for recording in recordings}))
        for heading in recordings[0].columns
    }
    shares = [recording.regions["scar_share"] for recording in decided if recording.regions]
    shares = [share for share in shares if np.isfinite(share).any()]
    return Patient(name, status, measures, columns, np.mean(shares, axis=0) if shares else None)


def _medians(recordings: list[Recording], measures: tuple[str, ...]) -> dict[str, float]:
    medians = {}
    for measure in measures:
        values = np.array([recording.row.get(measure, np.nan) for recording in recordings])
        if np.isfinite(values).any():
            medians[measure] = float(np.nanmedian(values))
    return medians
