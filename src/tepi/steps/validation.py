"""Score a results folder against references."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from tepi.evaluation.agreement import agreement
from tepi.formats.references import read_answer, read_references
from tepi.results.files import read_maps, write_table
from tepi.steps.plan import POSTERIOR

VALIDATION = "validation.tsv"
MEASURES = [
    *("r", "r_unfitted", "error_ms", "covered", "sd_rank", "apd_error_ms", "origin_mm", "called", "undetermined"),
    *("dice", "volume_error", "interval_holds", "interval_width", "false_scar", "segment_overlap"),
]
# Any other measure is summed up by its median.
SUMMARIES: dict[str, Any] = {
    "called": np.mean,
    "undetermined": np.mean,
    "interval_holds": np.mean,
    "false_scar": np.max,
}


def validate_folder(references: Path, out: Path) -> list[dict[str, Any]]:
    """Write a row per subject to validation.tsv, and return a row per group."""
    groups = defaultdict(list)
    for reference in read_references(references):
        row: dict[str, Any] = {"subject": reference.subject, "group": reference.group, "status": "missing"}
        if (path := out / reference.subject / POSTERIOR).exists():
            row |= agreement(read_answer(reference.path), read_maps(path)) | {"status": "done"}
        groups[reference.group].append(row)
    write_table(
        out / VALIDATION, ["subject", "group", "status", *MEASURES], [r for rows in groups.values() for r in rows]
    )
    return [
        {"group": group, "subjects": len(rows), "missing": sum(row["status"] == "missing" for row in rows)}
        | {
            name: float(SUMMARIES.get(name, np.median)(values))
            for name in MEASURES
            if (values := [row[name] for row in rows if np.isfinite(row.get(name, np.nan))])
        }
        for group, rows in groups.items()
    ]
