"""A cohort's tables: one of its recordings, and one of their segments."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tepi.anatomy.segments import SEPTAL_SEGMENTS, layer_name
from tepi.arrays import Array
from tepi.evaluation import electrophysiology
from tepi.evaluation.regions import region_means, region_sums
from tepi.evaluation.standing import Standing
from tepi.formats.tables import plain
from tepi.results.result import Result
from tepi.results.tables import table_of

if TYPE_CHECKING:
    from tepi.inputs.sheet import Subject

# formats/ownership.py knows the tables by their first headings, so new ones go after those.
COHORT_COLUMNS = [
    "subject",
    "status",
    "scar_status",
    "scar_volume_ml",
    "scar_volume_low_ml",
    "scar_volume_high_ml",
    "scar_share_of_lv",
    "rhythm",
    "fit_correlation",
    "wall_volume_ml",
    "wall_assumed",
    "estimator",
    "infarct_extent_percent",
    "infarct_centroid_segment",
    "infarcted_segments",
    "scar_reason",
    "reason",
    *electrophysiology.COLUMNS,
    "any_scar_probability",
]
SEGMENT_COLUMNS = ["subject", "patient", "segment", "layer", "volume_ml", "scar_share", "activation_ms", "apd_ms"]
SEGMENT_COLUMNS += ["apd90_ms", "repolarisation_ms", "layer_name"]


@dataclass(frozen=True)
class Recording:
    patient: str
    row: dict[str, Any]
    """Its row of the cohort's table."""
    columns: dict[str, str]
    """The sheet's own."""
    regions: dict[str, Array]
    """Each is segments × layers. There are none unless the recording is done."""


def read_recordings(standings: Iterable[Standing]) -> list[Recording]:
    """Keep only what the tables show, so that memory does not grow with the results' size."""
    recordings = []
    for standing in standings:
        subject, result = standing.subject, standing.summary()
        attributes = result.attributes if result else {}
        row = {name: value for name, value in attributes.items() if name in COHORT_COLUMNS or is_comparison(name)}
        row |= {"subject": subject.subject, "status": standing.status, "reason": standing.reason}
        recordings.append(
            Recording(_patient_of(subject), row, subject.extra, _regions(result.from_qrs_onset()) if result else {})
        )
    return recordings


def is_comparison(name: str) -> bool:
    return name.startswith("reference_")


def cohort_table(recordings: list[Recording]) -> pd.DataFrame:
    """Give each recording a row, with the sheet's own columns last."""
    compared = {name for recording in recordings for name in recording.row if is_comparison(name)}
    own = table_of([*COHORT_COLUMNS, *sorted(compared)], (recording.row for recording in recordings))
    passed = pd.DataFrame([recording.columns for recording in recordings], dtype=object)
    passed = passed.rename(columns=lambda heading: f"sheet_{heading}" if heading in own else heading)
    return pd.concat([own, passed], axis="columns")


def segments_table(recordings: list[Recording]) -> pd.DataFrame:
    """Give a row to each segment and layer that holds tissue."""
    tables = []
    for recording in recordings:
        if recording.regions:
            segment, layer = np.nonzero(recording.regions["volume_ml"])
            columns = {"subject": recording.row["subject"], "patient": recording.patient}
            columns |= {"segment": segment + 1, "layer": layer}
            columns["layer_name"] = [*map(layer_name, layer.tolist(), np.isin(segment + 1, SEPTAL_SEGMENTS))]
            columns |= {name: values[segment, layer] for name, values in recording.regions.items()}
            tables.append(pd.DataFrame(columns, columns=SEGMENT_COLUMNS))
    return pd.concat(tables, ignore_index=True) if tables else table_of(SEGMENT_COLUMNS, [])


def _patient_of(subject: "Subject") -> str:
    named = (cell for heading, cell in subject.extra.items() if plain(heading) == "patient" and cell)
    return next(named, subject.subject)


def _regions(result: Result) -> dict[str, Array]:
    segment, layer, volume_ml = result["segment"], result["layer"], result["volume_ml"]
    maps = {name: result[name] for name in SEGMENT_COLUMNS if name.endswith("_ms") and name in result}
    maps["scar_share"] = np.where(result.is_decided, result["scar"], np.nan)
    means = {name: region_means(segment, layer, volume_ml, values) for name, values in maps.items()}
    return {"volume_ml": region_sums(segment, layer, volume_ml)} | means
