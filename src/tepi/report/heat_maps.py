"""A sweep's criteria over its grid."""

import itertools
import math
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tepi.evaluation.sweep import Axes
from tepi.report.style import new_figure

PANELS_ACROSS, MOST_LABELLED_CELLS = 3, 80
# With one setting, a panel has a single row, on an axis of this name.
NO_AXIS = ""
SHARES = ("same_verdict",)


def varied_settings(axes: Axes) -> list[str]:
    return [name for name, values in axes.items() if len(values) > 1] or list(axes)[:1]


def heat_map(rows: list[dict[str, Any]], axes: Axes, measure: str) -> Figure:
    """Draw one measure, with a panel for each pair of settings that vary. Every row must have a value of it."""
    varied = varied_settings(axes)
    pairs = list(itertools.combinations(varied, 2)) or [(varied[0], NO_AXIS)]
    across, down = min(len(pairs), PANELS_ACROSS), math.ceil(len(pairs) / PANELS_ACROSS)
    figure = new_figure(5.4 * across, 4.2 * down)
    for place, (x, y) in enumerate(pairs, 1):
        _panel(figure.add_subplot(down, across, place), rows, axes | {NO_AXIS: [None]}, x, y, measure)
    others = " and the other settings" if len(varied) > 2 else ""
    best = "Red: best on withheld leads. " if any(row["best_for_cohort"] for row in rows) else ""
    summary = "Share of" if measure in SHARES else "Median over"
    figure.suptitle(f"{summary} subjects{others}\n{best}Blank: no value.", size=10)
    return figure


def _panel(plot: Any, rows: list[dict[str, Any]], axes: Axes, x: str, y: str, measure: str) -> None:
    found, best = defaultdict(list), None
    for row in rows:
        at = axes[y].index(row.get(y)), axes[x].index(row[x])
        found[at].append(row[measure])
        if row["best_for_cohort"]:
            best = at
    medians = np.full((len(axes[y]), len(axes[x])), np.nan)
    for at, values in found.items():
        medians[at] = np.mean(values) if measure in SHARES else np.median(values)
    image = plot.imshow(medians, origin="lower", aspect="auto", cmap="viridis")
    plot.figure.colorbar(image, label=measure)
    y_values = [] if y == NO_AXIS else axes[y]
    plot.set_xticks(range(len(axes[x])), map(str, axes[x]))
    plot.set_yticks(range(len(y_values)), map(str, y_values))
    plot.set(xlabel=x, ylabel=y)
    if medians.size <= MOST_LABELLED_CELLS:
        for line, column in found:
            ink = "black" if image.norm(medians[line, column]) > 0.55 else "white"
            plot.text(column, line, f"{medians[line, column]:.3g}", ha="center", va="center", color=ink, size=9)
    if best:
        line, column = best
        plot.bar(column, 0.96, 0.96, line - 0.48, fill=False, edgecolor="red", linewidth=2.5)
        plot.set(xlim=(-0.5, len(axes[x]) - 0.5), ylim=(-0.5, len(axes[y]) - 0.5))
