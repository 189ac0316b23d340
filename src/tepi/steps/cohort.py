"""What a run gathers: a table of subjects, a table of their segments, and the cohort's report."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tepi.evaluation.regions import region_means, region_sums
from tepi.formats.tables import plain
from tepi.inputs.sheet import Subject
from tepi.report.patients import Recording
from tepi.results.files import Stored, read_maps, write_table
from tepi.steps.folder import standing
from tepi.steps.plan import COHORT, SEGMENTS, Plan, Target

COHORT_COLUMNS = [
    *("subject", "status", "scar_status", "scar_volume_ml", "scar_volume_low_ml", "scar_volume_high_ml"),
    *("scar_share_of_lv", "rhythm", "fit_correlation", "wall_volume_ml", "wall_assumed", "estimator"),
    *("infarct_extent_percent", "infarct_centroid_segment", "infarcted_segments", "scar_reason", "reason"),
]
SEGMENT_COLUMNS = ["subject", "patient", "segment", "layer", "volume_ml", "scar_share", "activation_ms", "apd_ms"]


def write_cohort(plan: Plan) -> None:
    """Of the chosen subjects, and any others of the sheet whose results are current. No posterior is read whole."""
    recordings, chosen = [], set(plan.chosen)

    def segment_rows() -> Iterator[dict[str, Any]]:
        for subject in plan.subjects:
            row = standing(plan, target := Target(subject.subject)) | {"subject": subject.subject}
            patient = _patient_of(subject)
            regions = _regions(read_maps(plan.out / target.result)) if row["status"] == "done" else {}
            if regions or subject.subject in chosen:
                kept = {
                    name: value
                    for name, value in row.items()
                    if name in COHORT_COLUMNS or name.startswith("reference_")
                }
                recordings.append(Recording(patient, kept, subject.extra, regions.get("scar_share")))
            for segment, layer in np.argwhere(regions.get("volume_ml", np.zeros((0, 0)))):
                place = {"subject": subject.subject, "patient": patient, "segment": segment + 1, "layer": layer}
                yield place | {name: values[segment, layer] for name, values in regions.items()}

    write_table(plan.out / SEGMENTS, SEGMENT_COLUMNS, segment_rows())
    own = [*COHORT_COLUMNS, *sorted({name for r in recordings for name in r.row if name.startswith("reference_")})]
    passed = {heading: f"sheet_{heading}" if heading in own else heading for heading in plan.subjects[0].extra}
    rows = [r.row | {passed[heading]: cell for heading, cell in r.columns.items()} for r in recordings]
    if plan.cells[""].findings.reports:
        from tepi.report.cohort_page import write_cohort_page

        write_cohort_page(plan.out, recordings)
    write_table(plan.out / COHORT, [*own, *passed.values()], rows)


def _patient_of(subject: Subject) -> str:
    return next(
        (cell for heading, cell in subject.extra.items() if plain(heading) == "patient" and cell), subject.subject
    )


def _regions(maps: Stored) -> dict[str, Any]:
    places, volume_ml = (maps["segment"], maps["layer"]), maps["volume_ml"]
    scar = maps["scar"] * (np.nan if maps["scar_status"] == "undetermined" else 1.0)
    means = {"scar_share": scar, "activation_ms": maps["activation_ms"], "apd_ms": maps["apd_ms"]}
    return {"volume_ml": region_sums(*places, volume_ml)} | {
        n: region_means(*places, volume_ml, v) for n, v in means.items()
    }
