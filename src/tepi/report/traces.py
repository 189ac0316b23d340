"""Signals lead by lead, and action potentials with their bands."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tepi.arrays import Array
from tepi.eikonal.action_potential import potentials
from tepi.evaluation.measures import NINETY_PERCENT_SDS
from tepi.report.sites import place_of
from tepi.report.style import ACCENT, INK, literal, new_figure
from tepi.results.result import Result

LEADS_ACROSS, MOST_LEADS = 12, 264
SHOWN_DRAWS = 12


def recorded_and_predicted(result: Result) -> Figure:
    """Each lead has its own scale, since they differ tenfold. Of very many, the worst fitted are shown."""
    time_ms, names = result["time_ms"], result["leads/name"]
    kinds = {name: ink for name, ink in (("recorded", INK), ("predicted", ACCENT)) if f"leads/{name}_mv" in result}
    withheld = result.get("leads/withheld", np.zeros(len(names), bool))
    shown = np.sort(np.argsort(-result.get("leads/misfit", np.zeros(len(names))))[:MOST_LEADS])
    along = 0.92 * (time_ms - time_ms[0]) / np.ptp(time_ms)
    across = min(LEADS_ACROSS, int(np.ceil(1.3 * len(shown) ** 0.5)))
    down = -(-len(shown) // across)
    figure = new_figure(12.5, 0.8 + down * 9.5 / across)
    plot = figure.add_subplot()
    lines = []
    for place, lead in enumerate(shown):
        row, column = divmod(place, across)
        pair_mv = [result[f"leads/{name}_mv"][:, lead] for name in kinds]
        low_mv, span_mv = np.min(pair_mv), max(np.ptp(pair_mv), 1e-9)
        lines += [np.c_[column + along, 0.72 * (mv - low_mv) / span_mv - row] for mv in pair_mv]
        label = f"{'* ' * int(withheld[lead])}{literal(names[lead][:10])}  {span_mv:.2g} mV"
        plot.text(column, 0.75 - row, label, size=min(80 / across, 9), color="#555")
    plot.add_collection(LineCollection(lines, colors=list(kinds.values()), linewidths=0.7))
    plot.set(xlim=(-0.05, across), ylim=(0.95 - down, 1))
    plot.axis("off")
    note = f"Each panel spans {time_ms[0]:g} to {time_ms[-1]:g} ms from the QRS onset, and the stated mV."
    if withheld.any():
        note += " * Withheld."
    handles = [Line2D([], [], color=colour) for colour in (*kinds.values(), "none")]
    figure.legend(handles, [*map(str.capitalize, kinds), note], loc="outside upper center", ncols=3, frameon=False)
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
        if "model/notch_depth" in result:
            plot.plot(result["time_ms"], _drawn_potentials(result, point).T, color=INK, lw=0.7, alpha=0.5)
        else:
            mean, reach = result["potential"][:, point], NINETY_PERCENT_SDS * result["potential_sd"][:, point]
            low, high = np.clip([mean - reach, mean + reach], 0, 1)
            plot.fill_between(result["time_ms"], low, high, color=ACCENT, alpha=0.25, lw=0)
            plot.plot(result["time_ms"], mean, color=INK, lw=1.2)
        plot.set(xlabel="Time from QRS onset (ms)", ylim=(-0.05, 1.1))
        plot.set_title(f"{label}\n{place_of(result, point)}", size=10)
    figure.axes[0].set_ylabel("Potential (0 rest, 1 peak)")
    return figure


def _drawn_potentials(result: Result, point: int) -> Array:
    """The mean of draws that differ in time has a slow upstroke, which none of them has."""
    time_ms = result["time_ms"]
    activation_ms = result["draws/activation_ms"][:SHOWN_DRAWS, point] - time_ms[0]
    # Without a T wave, the plateau lasts beyond the recording.
    recovery_ms = activation_ms + np.nan_to_num(result["draws/apd_ms"][:SHOWN_DRAWS, point], nan=2 * np.ptp(time_ms))
    depth, shape = np.full(SHOWN_DRAWS, result["model/notch_depth"][point]), result["model/best/shape"]
    times_ms = np.nan_to_num([activation_ms, recovery_ms])
    drawn = potentials(times_ms[0], times_ms[1], depth, shape, time_ms[1] - time_ms[0], len(time_ms))
    return np.isfinite(activation_ms)[:, None] * drawn
