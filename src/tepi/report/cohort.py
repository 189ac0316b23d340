"""A cohort's tables and its report, whose statistics count patients."""

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from tepi.evaluation.cohort import Recording, cohort_table, read_recordings, segments_table
from tepi.evaluation.patients import LABELS, patients_of
from tepi.evaluation.regions import INFARCTED_SHARE
from tepi.evaluation.standing import Standing
from tepi.formats.atomic import write_together
from tepi.formats.ownership import require_replaceable
from tepi.results.folder import COHORT, COHORT_FIGURES, SEGMENTS, remove_report
from tepi.results.tables import as_text

COLUMNS = {
    "status": "Status",
    "scar_status": "Scar",
    "scar_volume_ml": "Volume (mL)",
    "scar_volume_low_ml": "90% from (mL)",
    "scar_volume_high_ml": "90% to (mL)",
    "infarcted_segments": "Segments",
    "rhythm": "Rhythm",
    "fit_correlation": "Fit (r)",
    "qrs_duration_ms": "QRS (ms)",
    "qt_ms": "QT (ms)",
    "total_activation_ms": "Total activation (ms)",
    "lv_rv_delay_ms": "LV behind RV (ms)",
    "repolarisation_dispersion_ms": "Dispersion (ms)",
    "latest_segment": "Latest segment",
    "reference_dice": "Dice with reference",
    "reference_activation_r": "Activation r with reference",
}


def write_cohort(out: Path, standings: list[Standing], reports: bool) -> None:
    """Write cohort.tsv and segments.tsv, and the report if it is wanted. No result is read whole."""
    require_replaceable(out / COHORT, out / SEGMENTS)
    recordings = read_recordings(standings)
    if reports:
        _write_page(out, recordings)
    else:
        remove_report(out)
    tables = {out / SEGMENTS: segments_table(recordings), out / COHORT: cohort_table(recordings)}
    write_together({path: as_text(table).encode() for path, table in tables.items()})


def _write_page(folder: Path, recordings: list[Recording]) -> None:
    # Matplotlib takes a second to import, and a run without reports does not need it.
    from tepi.report.agreement import bland_altman
    from tepi.report.bulls_eye import bulls_eyes
    from tepi.report.page import write_page
    from tepi.report.style import Map

    patients = patients_of(recordings)
    drawings = {}
    shares = [patient.scar_share for patient in patients if patient.scar_share is not None]
    if shares:
        percent = 100 * np.mean(np.array(shares) > INFARCTED_SHARE, axis=0)
        percent[np.isnan(shares).all(axis=0)] = np.nan
        drawings["frequency"] = partial(bulls_eyes, [(percent, Map("Patients with scar (%)", "magma_r", (0, 100)))])
    compared = [own.measures for own in patients if {"scar_volume_ml", "reference_scar_volume_ml"} <= set(own.measures)]
    if compared:
        found_ml = np.array([measures["scar_volume_ml"] for measures in compared])
        reference_ml = np.array([measures["reference_scar_volume_ml"] for measures in compared])
        drawings["agreement"] = partial(bland_altman, found_ml, reference_ml)
    values = {
        "recordings": recordings,
        "columns": {name: label for name, label in COLUMNS.items() if any(name in own.row for own in recordings)},
        "counts": Counter(patient.scar_status for patient in patients),
        "mapped": len(shares),
        "compared": len(compared),
        "measures": LABELS,
        "patients": [
            {"name": own.name, "status": own.scar_status, "measures": own.measures, "columns": own.columns}
            for own in patients
        ],
    }
    write_page(folder, "cohort.html", {name: (COHORT_FIGURES[name], draw) for name, draw in drawings.items()}, values)
