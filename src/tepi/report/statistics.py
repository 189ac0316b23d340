"""A cohort's statistics as a table, a figure and a paragraph of methods."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from tepi.errors import InputError, did_you_mean
from tepi.evaluation import statistics
from tepi.evaluation.patients import LABELS
from tepi.formats.atomic import write_together
from tepi.formats.ownership import XML_MARK, kind_of, require_replaceable
from tepi.formats.tables import plain
from tepi.report.methods import methods_paragraph
from tepi.report.style import ACCENT, INK, literal, new_figure, rendered
from tepi.results.files import read_summary
from tepi.results.folder import COHORT
from tepi.results.tables import as_text, table_of

TABLE, FIGURE, METHODS = "statistics.tsv", "statistics.svg", "methods.md"
PANELS_ACROSS = 3


def write_statistics(results: Path, by: str | None, folder: Path) -> list[Path]:
    cohort = results / COHORT
    if kind_of(cohort) != "table":
        raise InputError(f"{results} has no {COHORT} of TEPI's. Give the folder that 'tepi run' had as --out.")
    paths = [folder / name for name in (TABLE, FIGURE, METHODS)]
    require_replaceable(*paths)
    recordings = pd.read_csv(cohort, sep="\t", dtype=str, keep_default_na=False).query("status == 'done'")
    if recordings.empty:
        raise InputError(f"{cohort} lists no recording as done. 'tepi status {results}' says why.")
    headings = {plain(heading): heading for heading in reversed(recordings.columns)}
    if by and plain(by) not in headings:
        raise InputError(f"{cohort} has no column '{by}'.{did_you_mean(by, recordings.columns)}")
    by = by and headings[plain(by)]
    groups = statistics.groups_of(recordings[by] if by else pd.Series(statistics.EVERYONE, recordings.index))
    patients = recordings[headings.get("patient", "subject")].replace("", np.nan).fillna(recordings["subject"])
    tables = statistics.by_patient(recordings, patients, groups)
    table = table_of(statistics.COLUMNS, statistics.statistics_rows(tables, by or ""))
    methods = methods_paragraph(
        read_summary(results / recordings["subject"].iloc[0]), len(recordings), patients.nunique()
    )
    contents = as_text(table).encode(), rendered(_figure(tables, by), FIGURE), XML_MARK + f"\n{methods}\n".encode()
    write_together(dict(zip(paths, contents)))
    return paths


def _figure(tables: dict[str, pd.DataFrame], by: str | None) -> Figure:
    down = -(-len(tables) // PANELS_ACROSS)
    figure = new_figure(11, 3.1 * down + 0.3)
    for place, (measure, table) in enumerate(tables.items(), 1):
        plot, values = figure.add_subplot(down, PANELS_ACROSS, place), table.to_numpy(float)
        # A patient keeps one offset, so that points do not hide each other and a pair's line is not bent.
        at = np.arange(table.shape[1]) + np.random.default_rng(0).uniform(-0.15, 0.1, (len(table), 1))
        lines = [np.column_stack([x, y])[np.isfinite(y)] for x, y in zip(at, values)]
        plot.add_collection(LineCollection(lines, colors="#b8b8b8", linewidths=0.7, zorder=1))
        plot.plot(at.ravel(), values.ravel(), "o", color=INK, ms=3)
        for x, own in enumerate(statistics.summary(table[group]) for group in table):
            plot.errorbar(x + 0.25, own["mean"], own["mean_high"] - own["mean"], fmt="s", color=ACCENT, capsize=3)
        plot.set_xticks(
            range(table.shape[1]), [literal(name[:20]) for name in table], rotation=45 * (table.shape[1] > 3)
        )
        plot.set(xlim=(-0.5, table.shape[1] - 0.4), xlabel=literal(by or ""), ylabel=LABELS[measure])
    figure.suptitle(
        "Points are patients, joined where one is in several groups. Red: the mean, with its 95% interval.", size=10
    )
    return figure
