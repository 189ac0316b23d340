"""Running the command as a user does."""

import csv
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path

import h5py
import numpy as np

from tepi.anatomy.repair import closed_surface
from tepi.formats.meshes import read_mesh
from tepi.inputs.sheet import read_sheet

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]


def tepi(*arguments, cwd=None):
    return subprocess.run([BIN / "tepi", *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def table(path):
    return {row["subject"]: row for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t")}


def write_sheet(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({column: None for row in rows for column in row}), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return path


def started(*arguments, before=()):
    """In a session of its own, so that it can be killed with all its jobs."""
    command = [*before, BIN / "tepi", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    )


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def stored(folder, name="activation_ms", file="posterior.h5"):
    with h5py.File(folder / file) as result:
        return result[name][()]


def share_within_1_ms(one, other):
    return np.mean(np.isclose(one, other, rtol=0, atol=1, equal_nan=True))


def steps_run(done):
    return sorted(re.findall(r", (\w+): done in", done.stdout))


def surface_in(path):
    mesh = read_mesh(path)
    return closed_surface(mesh.vertices, mesh.triangles())


def row_in(folder, name, **cells):
    """A phantom's row, changed and read back as a user's would be."""
    row = table(folder / "subjects.tsv")[name] | cells
    return read_sheet(write_sheet(folder / f"{uuid.uuid4()}.tsv", [row]))[0]
