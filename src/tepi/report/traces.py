"""Signals lead by lead, and action potentials with their bands."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tepi.evaluation.measures import NINETY_PERCENT_SDS
from tepi.report.style import ACCENT, INK, literal, new_figure
from tepi.results.result import Result

LEADS_ACROSS, MOST_LEADS = 12, 264
LAYER_NAMES = "endocardial", "mid-wall", "epicardial"


def recorded_and_predicted(result: Result) -> Figure:
    """Each lead has its own scale, since they differ tenfold. Of very many, the worst fitted are shown."""
    time_ms, names = result["time_ms"], result["leads/name"]
    shown = np.sort(np.argsort(-result["leads/misfit"])[:MOST_LEADS])
    across = min(LEADS_ACROSS, int(np.ceil(1.3 * len(shown) ** 0.5)))
    down = -(-len(shown) // across)
    figure = new_figure(12.5, 0.8 + down * 9.5 / across)
    plot = figure.add_subplot()
    for place, lead in enumerate(shown):
        row, column = divmod(place, across)
        pair_mv = [result[f"leads/{name}_mv"][:, lead] for name in ("recorded", "predicted")]
        low_mv, span_mv = np.min(pair_mv), max(np.ptp(pair_mv), 1e-9)
        lines = [np.c_[column + 0.92 * time_ms / time_ms[-1], 0.72 * (mv - low_mv) / span_mv - row] for mv in pair_mv]
        plot.add_collection(LineCollection(lines, colors=[INK, ACCENT], linewidths=0.7))
        withheld = "* " if result["leads/withheld"][lead] else ""
        label = f"{withheld}{literal(names[lead][:10])}  {span_mv:.2g} mV"
        plot.text(column, 0.75 - row, label, size=min(80 / across, 9), color="#555")
    plot.set(xlim=(-0.05, across), ylim=(0.95 - down, 1))
    plot.axis("off")
    note = f"Each panel spans 0 to {time_ms[-1]:g} ms, and the stated mV."
    if result["leads/withheld"].any():
        note += " * Withheld."
    handles = [Line2D([], [], color=colour) for colour in (INK, ACCENT, "none")]
    figure.legend(handles, ["Recorded", "Predicted", note], loc="outside upper center", ncols=3, frameon=False)
    return figure


def action_potentials(result: Result) -> Figure:
    activation_ms, scar = result["activation_ms"], result["scar"]
    by_time = [point for point in np.argsort(activation_ms) if np.isfinite(activation_ms[point]) and not scar[point]]
    points = {
        "Early": by_time[len(by_time) // 100],
        "Middle": by_time[len(by_time) // 2],
        "Late": by_time[-len(by_time) // 100],
    }
    parts = {"Scar border": result.get("scar_border", []), "Scar": result.get("scar_core", scar)}
    for label, chosen in parts.items():
        own = np.flatnonzero(chosen)
        if len(own):
            points[label] = own[result["scar_probability"][own].argmax()]
    figure = new_figure(12.5, 3)
    for plot, (label, point) in zip(figure.subplots(1, len(points), sharey=True), points.items()):
        mean, reach = result["potential"][:, point], NINETY_PERCENT_SDS * result["potential_sd"][:, point]
        low, high = np.clip([mean - reach, mean + reach], 0, 1)
        plot.fill_between(result["time_ms"], low, high, color=ACCENT, alpha=0.25, lw=0)
        plot.plot(result["time_ms"], mean, color=INK, lw=1.2)
        where = LAYER_NAMES[result["layer"][point]]
        if result["segment"][point]:
            where = f"segment {result['segment'][point]}, {where}"
        plot.set(xlabel="Time (ms)", ylim=(-0.05, 1.05))
        plot.set_title(f"{label}\n{where}", size=10)
    figure.axes[0].set_ylabel("Potential (0 rest, 1 peak)")
    return figure
