"""The report on a cohort. Its statistics count patients."""

from collections import Counter
from pathlib import Path

import numpy as np

from tepi.evaluation.regions import INFARCTED_SHARE
from tepi.report.agreement import bland_altman
from tepi.report.bulls_eye import bulls_eyes
from tepi.report.page import FIGURES, write_page
from tepi.report.patients import MEASURES, Recording, patients_of
from tepi.report.style import Map, saved

COLUMNS = {
    "status": "Status",
    "scar_status": "Scar",
    "scar_volume_ml": "Volume (mL)",
    "scar_volume_low_ml": "90% from (mL)",
    "scar_volume_high_ml": "90% to (mL)",
    "infarcted_segments": "Segments",
    "rhythm": "Rhythm",
    "fit_correlation": "Fit (r)",
    "reference_dice": "Dice with reference",
    "reference_activation_r": "Activation r with reference",
}


def write_cohort_page(folder: Path, recordings: list[Recording]) -> None:
    patients, figures = patients_of(recordings), {}
    frequency, agreement = folder / FIGURES / "scar-frequency.svg", folder / FIGURES / "bland-altman.svg"
    for path in (frequency, agreement):
        path.unlink(missing_ok=True)
    if shares := [patient.scar_share for patient in patients if patient.scar_share is not None]:
        percent = 100 * np.mean(np.array(shares) > INFARCTED_SHARE, axis=0)
        figures["frequency"] = saved(
            bulls_eyes([(percent, Map("Patients with scar (%)", "magma_r", (0, 100)))]), frequency
        )
    names = "scar_volume_ml", "reference_scar_volume_ml"
    if pairs := [[p.measures[name] for name in names] for p in patients if set(names) <= set(p.measures)]:
        figures["agreement"] = saved(bland_altman(*np.array(pairs).T), agreement)
    write_page(
        *(folder, "cohort.html"),
        recordings=recordings,
        columns={name: label for name, label in COLUMNS.items() if any(name in r.row for r in recordings)},
        counts=Counter(patient.scar_status for patient in patients),
        mapped=len(shares),
        compared=len(pairs),
        figures=figures,
        measures=MEASURES,
        patients=[
            {"name": p.name, "status": p.scar_status, "measures": p.measures, "columns": p.columns} for p in patients
        ],
    )
