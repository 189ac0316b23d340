"""Figures of results against references."""

import numpy as np
from matplotlib.figure import Figure

from tepi.arrays import Array
from tepi.report.bulls_eye import SCAR_SHARE, by_region, draw_bulls_eye
from tepi.report.style import ACCENT, INK, new_figure
from tepi.results.result import Result

LIMIT_SDS = 1.96


def has_references(result: Result) -> bool:
    return "reference/measured_ms" in result or ("reference/scar" in result and result.has_segments)


def against_references(result: Result) -> Figure:
    scars = {}
    if "reference/scar" in result and result.has_segments:
        scars = {"Reference": result["reference/scar"]}
        if result.is_decided:
            scars["TEPI"] = result["scar"]
    count = len(scars) + ("reference/measured_ms" in result)
    figure = new_figure(4.1 * count, 4.7)
    plots = figure.subplots(1, count, squeeze=False)[0]
    for plot, (title, scar) in zip(plots, scars.items()):
        draw_bulls_eye(plot, 100 * by_region(result, scar), SCAR_SHARE)
        plot.set_title(title)
    if count > len(scars):
        measured_ms = result["reference/measured_ms"]
        plots[-1].plot(measured_ms, result["reference/found_ms"], ".", color=INK, ms=3)
        plots[-1].axline((measured_ms.mean(), measured_ms.mean()), slope=1, color=ACCENT, lw=1)
        plots[-1].set(xlabel="Measured activation, offset removed (ms)", ylabel="TEPI's activation (ms)", box_aspect=1)
    return figure


def bland_altman(found_ml: Array, reference_ml: Array) -> Figure:
    figure = new_figure(6.5, 4.2)
    plot = figure.add_subplot()
    differences_ml = found_ml - reference_ml
    bias_ml = differences_ml.mean()
    plot.plot((found_ml + reference_ml) / 2, differences_ml, "o", color=INK, ms=4)
    plot.axhline(0, color=INK, lw=0.5)
    plot.axhline(bias_ml, color=ACCENT, label=f"Bias {bias_ml:+.1f} mL")
    if len(differences_ml) > 2:
        low_ml, high_ml = bias_ml + LIMIT_SDS * np.std(differences_ml, ddof=1) * np.array([-1, 1])
        plot.axhspan(
            low_ml, high_ml, color=ACCENT, alpha=0.12, lw=0, label=f"95% limits {low_ml:+.1f} to {high_ml:+.1f} mL"
        )
    plot.set(xlabel="Mean of the two scar volumes (mL)", ylabel="TEPI minus reference (mL)")
    plot.legend()
    return figure
