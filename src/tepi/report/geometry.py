"""Heart, torso and electrodes together."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from tepi.arrays import Array
from tepi.report.style import ACCENT, INK, literal, new_figure
from tepi.results.result import Result
from tepi.surface import Surface

VIEWS = (0, 2, 1), (1, 2, 0), (0, 1, 2)
"""Across, up and into the page, as axes of the files' frame."""
DRAWN_VERTICES, MOST_NAMED = 2500, 30


def three_views(heart: Surface, torso: Surface | None, electrodes_mm: Array, names: list[str], used: Array) -> Figure:
    figure = new_figure(12.5, 4.8)
    parts = [(torso, (0.55, 0.65, 0.75), 0.13), (heart, (0.85, 0.42, 0.42), 1.0)]
    meshes = [
        (surface.with_about(min(DRAWN_VERTICES, len(surface.vertices_mm))).mesh, colour, opacity)
        for surface, colour, opacity in parts
        if surface
    ]
    for plot, (across, up, depth) in zip(figure.subplots(1, 3), VIEWS):
        for mesh, colour, opacity in meshes:
            order = np.argsort(-mesh.triangles_center[:, depth])
            lit = (0.45 + 0.55 * np.abs(mesh.face_normals[order, depth : depth + 1])) * colour
            plot.add_collection(
                PolyCollection(mesh.triangles[order][:, :, [across, up]], color=lit, alpha=opacity, lw=0)
            )
        for chosen, marker, ink, label in ((used, ".", INK, "Electrode"), (~used, "x", ACCENT, "Left out")):
            if chosen.any():
                plot.plot(*electrodes_mm[chosen][:, [across, up]].T, marker, color=ink, ms=5, label=label)
        if len(names) <= MOST_NAMED:
            for name, at_mm in zip(names, electrodes_mm):
                plot.annotate(literal(name), at_mm[[across, up]], (3, 3), textcoords="offset points", size=7)
        plot.autoscale_view()
        plot.set(xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)", aspect="equal", adjustable="datalim")
    if len(names):
        figure.axes[0].legend(loc="upper right", fontsize=8)
    return figure


def result_geometry(result: Result) -> Figure:
    heart = Surface(result["heart/vertices_mm"], result["heart/faces"])
    torso = Surface(result["torso/vertices_mm"], result["torso/faces"]) if "torso/faces" in result else None
    names = list(result["leads/name"])
    return three_views(heart, torso, result["leads/position_mm"], names, np.ones(len(names), bool))
