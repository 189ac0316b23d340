"""The LV's 17 segments in three layers, seen from the apex."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Wedge
from matplotlib.patheffects import withStroke

from tepi.anatomy.segments import BULLS_EYE
from tepi.arrays import Array
from tepi.evaluation.regions import LAYERS, LV_SEGMENTS, region_means
from tepi.report.style import INK, Map, maps_in, new_figure, scale_for
from tepi.results.result import Result

SIDES = {"Anterior": 90, "Septal": 180, "Inferior": 270, "Lateral": 0}
SCAR_SHARE = Map("Scar (% of the region)", "magma_r", (0, 100))


def draw_bulls_eye(plot: Any, by_region: Array, shown: Map) -> None:
    """`by_region` is segments × layers. Within each ring, the endocardial layer is innermost."""
    scale = scale_for(shown, by_region[:LV_SEGMENTS])
    for segment, (ring, middle_deg, width_deg) in BULLS_EYE.items():
        start, end = 180 - middle_deg - width_deg / 2, 180 - middle_deg + width_deg / 2
        for layer, colour in enumerate(scale.to_rgba(np.ma.masked_invalid(by_region[segment - 1]))):
            plot.add_patch(Wedge((0, 0), ring + (layer + 1) / LAYERS, start, end, width=1 / LAYERS, color=colour, lw=0))
        plot.add_patch(Wedge((0, 0), ring + 1, start, end, width=1 if ring else None, fill=False, color=INK, lw=0.9))
        radius = ring + 0.5 if ring else 0
        where = radius * np.exp(1j * np.radians(180 - middle_deg))
        outline = [withStroke(linewidth=2.2, foreground="white")]
        plot.text(where.real, where.imag, segment, ha="center", va="center", size=9, color=INK, path_effects=outline)
    for side, angle_deg in SIDES.items():
        where = 4.3 * np.exp(1j * np.radians(angle_deg))
        plot.text(where.real, where.imag, side, ha="center", va="center", rotation=(angle_deg + 90) % 180)
    plot.set(xlim=(-4.6, 4.6), ylim=(-4.6, 4.6), aspect="equal")
    plot.axis("off")
    plot.figure.colorbar(scale, ax=plot, orientation="horizontal", label=shown.label, shrink=0.8, pad=0.01)


def bulls_eyes(panels: list[tuple[Array, Map]]) -> Figure:
    figure = new_figure(3.9 * len(panels), 4.5)
    for plot, (by_region, shown) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels):
        draw_bulls_eye(plot, by_region, shown)
    return figure


def by_region(result: Result, values: Array) -> Array:
    return region_means(result["segment"], result["layer"], result["volume_ml"], values)


def subject_bulls_eyes(result: Result) -> Figure:
    panels = [
        (by_region(result, result[n]), shown)
        for n, shown in maps_in(result).items()
        if n in ("activation_ms", "apd_ms")
    ]
    if result.is_decided:
        panels.insert(0, (100 * by_region(result, result["scar"]), SCAR_SHARE))
    return bulls_eyes(panels)
