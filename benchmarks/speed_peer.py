"""The activation solver against fim-python, on a block of anisotropic tissue whose arrival times are known.

`make benchmark` installs that package apart from TEPI, since it is AGPL.
"""

import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import trimesh
from threadpoolctl import threadpool_limits

from tepi.anatomy.grid import fill_wall, spacing_for
from tepi.anatomy.ventricles import Frame
from tepi.arrays import rms
from tepi.eikonal import kernels
from tepi.eikonal.wall_graph import wall_graph
from tepi.surface import Surface

sys.path.append(str(Path(sys.prefix, "peers")))
from fimpy.solver import create_fim_solver

BLOCK = Surface.of(trimesh.creation.box((110, 100, 12)))
FIBRE = np.array([np.cos(0.5), np.sin(0.5), 0])
ALONG_MS_PER_MM, ACROSS_MS_PER_MM = 1 / 0.6, 1 / 0.3


def timed(action, repeats):
    times_s = []
    for _ in range(repeats):
        started, found = time.perf_counter(), action()
        times_s.append(time.perf_counter() - started)
    return found, min(times_s)


def compare(count):
    spacing_mm = spacing_for(BLOCK, count)
    nodes_mm, cells = fill_wall(BLOCK, Frame(np.zeros(3), np.eye(3), 100, 0), spacing_mm)
    fibres, start = np.tile(FIBRE, (len(nodes_mm), 1)), np.linalg.norm(nodes_mm - [-30, -20, 0], axis=1).argmin()
    wall = SimpleNamespace(outward=np.tile([0, 0, 1.0], (len(fibres), 1)), to_endocardium_mm=np.full(len(fibres), 99.0))
    grid = SimpleNamespace(points_mm=nodes_mm, fibres=fibres, wall=wall)
    graph = wall_graph(SimpleNamespace(grid=grid, grid_spacing_mm=spacing_mm, surface=BLOCK))
    metric = ACROSS_MS_PER_MM**2 * np.eye(3) + (ALONG_MS_PER_MM**2 - ACROSS_MS_PER_MM**2) * np.outer(FIBRE, FIBRE)
    offsets_mm = nodes_mm - nodes_mm[start]
    exact_ms = np.sqrt(np.sum(offsets_mm @ metric * offsets_mm, axis=1))

    fields = np.ones((kernels.FIELD_COUNT, len(nodes_mm)), np.float32)
    fields[kernels.START], fields[kernels.TURN_SIN] = np.where(exact_ms == 0, 0, np.inf), 0

    def ours():
        time_ms, via = np.empty(len(nodes_mm), np.float32), np.empty(len(nodes_mm), np.int32)
        kernels._arrive(*graph, fields, np.float32(ALONG_MS_PER_MM), np.float32(ACROSS_MS_PER_MM), time_ms, via)
        return time_ms

    solver = create_fim_solver(nodes_mm, cells, np.tile(np.linalg.inv(metric), (len(cells), 1, 1)))
    (own_ms, own_s), (peer_ms, peer_s) = timed(ours, 20), timed(lambda: solver.comp_fim([start], [0.0]), 1)
    print(
        f"{len(nodes_mm)} nodes: TEPI {1000 * own_s:.2f} ms, fim-python {1000 * peer_s:.0f} ms:"
        f" {peer_s / own_s:.0f} times; RMS errors {rms(own_ms - exact_ms):.1f} and {rms(peer_ms - exact_ms):.1f} ms,"
        f" of {rms(exact_ms):.0f}"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        for nodes in (4500, 12_000):
            compare(nodes)
