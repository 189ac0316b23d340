"""A standard ECG in its usual layout, on its usual paper."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from tepi.arrays import Array
from tepi.report.style import ACCENT, INK, new_figure
from tepi.results.result import Result
from tepi.signals.standard_leads import CHEST, LIMB_LEADS, LIMBS, lead_key

NAMES = "I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6"
MOST_LEADS = 12
# One small square of the paper, and how many make a large one.
SQUARE_MS, SQUARE_MV, LARGE = 40, 0.1, 5
MARGIN_SQUARES = 10


def is_standard_ecg(result: Result) -> bool:
    keys = {lead_key(name) for name in result["leads/name"]}
    return keys >= {*LIMBS, *CHEST} and len(keys) <= MOST_LEADS


def twelve_leads_mv(names: Array, signals_mv: Array) -> Array:
    """Turn times × electrodes into times × NAMES."""
    keys = [lead_key(name) for name in names]
    limbs_mv, chest_mv = (signals_mv[:, [keys.index(key) for key in own]] for own in (LIMBS, CHEST))
    return np.hstack([limbs_mv @ np.array([*LIMB_LEADS.values()]).T, chest_mv - limbs_mv.mean(axis=1, keepdims=True)])


def standard_ecg(result: Result) -> Figure:
    """The axes count small squares."""
    kinds = {name: ink for name, ink in (("recorded", INK), ("predicted", ACCENT)) if f"leads/{name}_mv" in result}
    heights = {name: twelve_leads_mv(result["leads/name"], result[f"leads/{name}_mv"]) / SQUARE_MV for name in kinds}
    across = (result["time_ms"] - result["time_ms"][0]) / SQUARE_MS
    by_row = np.array([*heights.values()]).reshape(-1, 3)
    above, below = (LARGE * np.clip(np.ceil(own / LARGE), 1, 12) for own in (by_row.max(axis=0), -by_row.min(axis=0)))
    above = np.maximum(above, 3 * LARGE)
    baselines = below - np.cumsum(above + below)
    width, depth = LARGE * np.ceil(across[-1] / LARGE + 0.2), np.sum(above + below)
    right = 4 * width
    figure = new_figure(11, 0.9 + min(11 * depth / (right + MARGIN_SQUARES), 11))
    plot = figure.add_subplot()
    for step, thickness in ((1, 0.3), (LARGE, 0.8)):
        lines = [[(x, -depth), (x, 0)] for x in np.arange(-MARGIN_SQUARES, right + 0.5, step)]
        lines += [[(-MARGIN_SQUARES, -y), (right, -y)] for y in np.arange(0, depth + 0.5, step)]
        plot.add_collection(LineCollection(lines, colors="#efc3c3", linewidths=thickness, zorder=0))
    for baseline in baselines:
        plot.plot([-9, -8, -8, -3, -3, -2], baseline + np.array([0, 0, 10, 10, 0, 0]), color=INK, lw=1)
    for lead, label in enumerate(NAMES):
        column, row = divmod(lead, 3)
        for name, ink in kinds.items():
            legend = name.capitalize() if lead == 0 else None
            plot.plot(column * width + across, baselines[row] + heights[name][:, lead], color=ink, lw=1, label=legend)
        plot.text(column * width + 0.3, baselines[row] + 11, label, size=12, color=INK)
    plot.set(xlim=(-MARGIN_SQUARES, right), ylim=(-depth, 0), aspect="equal")
    plot.axis("off")
    scales = f"A small square is {SQUARE_MS} ms by {SQUARE_MV} mV, as at 25 mm/s and 10 mm/mV."
    figure.legend(loc="outside upper center", ncols=2, frameon=False, title=scales)
    return figure
