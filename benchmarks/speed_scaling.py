"""How time and memory go with ranks and with size. Each case is a process of its own, with one thread a rank."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from tepi import gpu_check, pipeline
from tepi.eikonal.kernels import simulate_beats
from tepi.filtering import loop as filtering
from tepi.formats import store
from tepi.inputs.sheet import read_sheet
from tepi.parallel.backend import Backend
from tepi.parallel.ranks import join_ranks
from tepi.phantoms.cohort import Phantom, write_phantoms
from tepi.phantoms.simulate import PhantomScar
from tepi.settings import resolve_settings

BIN = Path(sys.executable).parent
JOINT = resolve_settings({"estimator": "joint"})
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def filter_case(backend, estimator, precision, points, steps):
    times = []
    peaks = []
    real_step = filtering.filter_step

    def timed_step(*arguments):
        traced = estimator == "rrsr" and len(times) == steps - 1
        if traced:
            tracemalloc.start()
        started = time.perf_counter()
        rows = real_step(*arguments)
        times.append(time.perf_counter() - started)
        peaks.append(tracemalloc.get_traced_memory()[1] if traced else 0)
        return rows

    filtering.filter_step = timed_step
    gpu_check.filter_block(backend, estimator, precision, points, steps)
    return {"s": min(times[1:]), "step_mb": peaks[-1] / 1e6}


def beats_case(backend):
    beats = gpu_check.block_beats(12_000, 16)
    times = []
    for _ in range(4):
        started = time.perf_counter()
        backend.run_tasks(lambda *_: simulate_beats(*beats)[2], range(24), np.random.default_rng(0), "beats")
        times.append(time.perf_counter() - started)
    return {"s": min(times)}


def write_recording(folder):
    """Store a scarred phantom's electrograms, with all that the estimate needs."""
    sheet = write_phantoms(folder, (Phantom("one", on_body=False, scar=PhantomScar()),))
    subject = read_sheet(sheet)[0]
    anatomy = pipeline.anatomy(subject, JOINT)
    stages = {"anatomy": anatomy, "transfer": pipeline.transfer(subject, JOINT, anatomy)}
    stages |= {"signals": pipeline.signals(subject, JOINT, **stages), "model": pipeline.model(JOINT, **stages)}
    store.save(folder / "stages.h5", stages)
    return str(folder / "stages.h5")


def joint_case(backend, path):
    stages, started = store.load(Path(path)), time.perf_counter()
    pipeline.estimate_together(JOINT, [stages], backend)
    return {"s": time.perf_counter() - started}


def measure(ranks, *case):
    command = [
        *([BIN / "mpiexec", "-n", str(ranks)] if ranks > 1 else []),
        sys.executable,
        __file__,
        json.dumps([ranks, *case]),
    ]
    crowded = {"MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1"} if ranks > os.cpu_count() else {}
    return json.loads(subprocess.check_output(command, env=os.environ | ONE_THREAD | crowded))


def planning_s(subjects=200, values=5):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for n in range(subjects):
            (folder / f"{n}.csv").write_text(str(n))
        rows = "".join(f"s{n},{n}.csv,{n}.csv,{n}.csv\n" for n in range(subjects))
        (folder / "sheet.csv").write_text("subject,heart,electrodes,signals\n" + rows)
        (folder / "grid.yaml").write_text(f"filter.snr_db: {[*range(values)]}\nfilter.rank: {[*range(8, 8 + values)]}")
        started = time.perf_counter()
        words = "sweep sheet.csv --grid grid.yaml --out out --estimator rrsr --dry-run"
        subprocess.run([BIN / "tepi", *words.split()], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as scratch:
        cases = {"384 eikonal beats": ("beats",), "a joint estimate": ("joint", write_recording(Path(scratch)))}
        cases |= {f"ukf step, 4,000 points, {p}": ("filter", "ukf", p, 4000, 6) for p in ("float64", "float32")}
        for name, case in cases.items():
            one, two = measure(1, *case), measure(2, *case)
            times = f"{one['s']:.2f} s on one rank, {two['s']:.2f} s on two: {one['s'] / two['s']:.2f} times"
            print(f"{name}: {times}; {one['peak_mb']:.0f} MB, and {two['peak_mb']:.0f} MB each", flush=True)
    one = measure(1, "filter", "ukf", "float64", 8000, 2)["peak_mb"]
    four = measure(4, "filter", "ukf", "float64", 8000, 2)["peak_mb"]
    print(
        f"ukf, 8,000 points, float64: {one:.0f} MB on one rank, at most {four:.0f} MB on each of four: {four / one:.0%}"
    )
    small = measure(1, "filter", "rrsr", "float32", 2000, 30)
    large = measure(1, "filter", "rrsr", "float32", 20_000, 30)
    for name, unit, scale in (("s", "ms", 1000), ("step_mb", "MB", 1)):
        ratio = large[name] / small[name]
        sizes = [scale * case[name] for case in (small, large)]
        print(f"rrsr step: {sizes[0]:.1f} {unit} at 2,000 points, {sizes[1]:.1f} {unit} at 20,000: {ratio:.1f} times")
    print(f"dry run of 200 subjects × 25 settings: {planning_s():.0f} s")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    ranks, kind, *case = json.loads(sys.argv[1])
    backend = Backend(communicator=join_ranks(ranks))
    found = {"filter": filter_case, "beats": beats_case, "joint": joint_case}[kind](backend, *case)
    found["peak_mb"] = max(backend.communicator.allgather(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000))
    if backend.communicator.rank == 0:
        print(json.dumps(found))
