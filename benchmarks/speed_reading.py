"""What reading costs at ten times the usual size."""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import meshio
import numpy as np
import trimesh

from tepi.formats.recordings import read_recording
from tepi.inputs.geometry import read_heart
from tepi.inputs.sheet import Subject


def mesh_reader(folder, scale):
    ball = trimesh.creation.uv_sphere(50, count=[round(110 * scale**0.5)] * 2)
    meshio.Mesh(ball.vertices, [("triangle", ball.faces.astype(np.int32))]).write(path := folder / "heart.ply")
    return f"{len(ball.vertices):,} vertices", partial(read_heart, Subject(subject="s", heart=[path], signals=[path]))


def table_reader(folder, scale):
    values = np.c_[np.arange(3000 * scale), np.random.default_rng(0).normal(size=(3000 * scale, 120))]
    np.savetxt(
        path := folder / "signals.csv",
        values,
        "%g",
        ",",
        header="time_ms," + ",".join(map(str, range(120))),
        comments="",
    )
    return f"{3 * scale} s of 120 leads", partial(read_recording, path)


def cost(read):
    started = time.perf_counter()
    read()
    seconds = time.perf_counter() - started
    tracemalloc.start()
    read()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return np.array([seconds, peak_bytes / 1e6])


with tempfile.TemporaryDirectory() as scratch:
    for reader in (mesh_reader, table_reader):
        costs = []
        for scale in (1, 10):
            name, read = reader(Path(scratch), scale)
            costs.append(cost(read))
            print(f"{name}: {costs[-1][0]:.2f} s, {costs[-1][1]:.0f} MB")
        print("ratios: {:.1f} in time, {:.1f} in memory".format(*costs[1] / costs[0]))
