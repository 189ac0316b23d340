"""A sweep's table, heat maps and report."""

from functools import partial
from pathlib import Path

import numpy as np

from tepi.evaluation.standing import Standing
from tepi.evaluation.sweep import Axes, advice, is_noise_study, sweep_table
from tepi.formats.atomic import write_text
from tepi.formats.ownership import require_replaceable
from tepi.report.heat_maps import heat_map, varied_settings
from tepi.report.page import write_page
from tepi.results.folder import HEAT_MAPS, SWEEP
from tepi.results.tables import as_text
from tepi.settings import Settings


def write_sweep(
    out: Path, standings: list[Standing], cells: dict[str, Settings], axes: Axes, references: Path | None
) -> list[str]:
    """Write sweep.tsv, the heat maps and the report, and return the lines that name the best cells."""
    require_replaceable(out / SWEEP)
    table = sweep_table(standings, cells, axes, references)
    rows, lines = table.to_dict("records"), advice(table, axes)
    figures = {}
    for measure, file in HEAT_MAPS.items():
        known = [row for row in rows if np.isfinite(row.get(measure, np.nan))]
        if known:
            figures[measure] = file, partial(heat_map, known, axes, measure)
    columns = [name for name in table.columns if name != "cell"]
    wide = len(varied_settings(axes)) > 2
    write_page(
        out,
        "sweep.html",
        figures,
        {"rows": rows, "columns": columns, "advice": lines, "wide": wide, "noise_study": is_noise_study(axes)},
    )
    write_text(out / SWEEP, as_text(table))
    return lines
