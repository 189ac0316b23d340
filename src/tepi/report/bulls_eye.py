"""The LV's 17 segments in three layers and the RV's nine, seen from the apex."""

from typing import Any

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from tepi.anatomy.segments import BULLS_EYE, FIRST_RV_SEGMENT
from tepi.arrays import Array
from tepi.evaluation.regions import LV_SEGMENTS, region_means
from tepi.report.style import INK, Map, maps_in, new_figure, scale_for
from tepi.results.result import Result

SIDES = {"Anterior": 90, "Septal": 180, "Inferior": 270, "Lateral": 0}
SCAR_SHARE = Map("Scar (% of the region)", "magma_r", (0, 100))
SHOWN = (
    *("resynchronised_activation_ms", "pace_map_r", "activation_ms", "conduction_speed_m_per_s"),
    *("apd90_ms", "repolarisation_ms", "repolarisation_gradient_ms_per_mm"),
)
PANELS_ACROSS = 3
# The RV is a crescent beside the septum, with its apical segments innermost.
RV_INNER, RV_RING, RV_SEGMENT_DEG = 4.7, 0.75, 32


def draw_bulls_eye(plot: Any, by_region: Array, shown: Map, numbered: bool = True) -> None:
    """`by_region` is segments × layers. In the LV's rings the layer by its cavity is innermost. The RV's are merged."""
    rv = np.ma.masked_invalid(by_region[LV_SEGMENTS:]).mean(axis=1).filled(np.nan)
    has_rv = np.isfinite(rv).any()
    cells: dict[int, tuple[float, float, float, float, Array]] = {
        number: (ring, 1.0, 180 - middle, width, by_region[number - 1])
        for number, (ring, middle, width) in BULLS_EYE.items()
    }
    for index, value in enumerate(rv if has_rv else []):
        level, wall = divmod(index, 3)
        inner, middle_deg = RV_INNER + (2 - level) * RV_RING, 180.0 + (wall - 1) * RV_SEGMENT_DEG
        cells[FIRST_RV_SEGMENT + index] = inner, RV_RING, middle_deg, RV_SEGMENT_DEG, np.array([value])
    values = np.concatenate([cell[-1] for cell in cells.values()])
    scale, bands, outlines = scale_for(shown, values), [], []
    for segment, (inner, depth, middle_deg, width_deg, own) in cells.items():
        angles, band = (middle_deg - width_deg / 2, middle_deg + width_deg / 2), depth / len(own)
        bands += [Wedge((0, 0), inner + band * (layer + 1), *angles, width=band) for layer in range(len(own))]
        outlines.append(Wedge((0, 0), inner + depth, *angles, width=depth if inner else None))
        if numbered:
            where = (inner + depth / 2 if inner else 0) * np.exp(1j * np.radians(middle_deg))
            is_dark = np.dot(scale.to_rgba(np.ma.masked_invalid(own))[len(own) // 2, :3], (0.3, 0.6, 0.1)) < 0.5
            plot.text(where.real, where.imag, segment, ha="center", va="center", size=8, color="w" if is_dark else INK)
    colours = scale.to_rgba(np.ma.masked_invalid(values))
    plot.add_collection(PatchCollection(bands, facecolors=colours, edgecolors=colours, linewidths=0.2))
    plot.add_collection(PatchCollection(outlines, facecolors="none", edgecolors=INK, linewidths=0.8))
    for side, angle_deg in SIDES.items():
        where = 4.35 * np.exp(1j * np.radians(angle_deg))
        plot.text(where.real, where.imag, side, ha="center", va="center", size=9, rotation=(angle_deg + 90) % 180)
    if has_rv:
        plot.text(-6.2, 4.7, "RV", ha="center", va="center", size=9)
    plot.set(xlim=(-7.05 if has_rv else -4.7, 4.7), ylim=(-6.9, 5.3), aspect="equal")
    plot.axis("off")
    plot.figure.colorbar(scale, plot.inset_axes((0.1, 0.06, 0.8, 0.04)), orientation="horizontal", label=shown.label)


def bulls_eyes(panels: list[tuple[Array, Map]]) -> Figure:
    across, down = min(len(panels), PANELS_ACROSS), -(-len(panels) // PANELS_ACROSS)
    figure = new_figure(4.1 * across, 4.5 * down, own_layout=True)
    figure.subplots_adjust(0.01, 0.07 / down, 0.99, 1, 0.03, 0.06)
    for place, (by_region, shown) in enumerate(panels):
        draw_bulls_eye(figure.add_subplot(down, across, place + 1), by_region, shown, numbered=place == 0)
    return figure


def by_region(result: Result, values: Array) -> Array:
    return region_means(result["segment"], result["layer"], result["volume_ml"], values)


def subject_bulls_eyes(result: Result) -> Figure:
    maps = maps_in(result)
    names = [name for name in (*SHOWN, *(() if "apd90_ms" in result else ("apd_ms",))) if name in maps]
    panels = [(by_region(result, result[name]), maps[name]) for name in names]
    if result.is_decided:
        panels.insert(0, (100 * by_region(result, result["scar"]), SCAR_SHARE))
    return bulls_eyes(panels)
