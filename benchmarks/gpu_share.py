"""How much of the default's work a GPU would take off the host: python -m benchmarks.gpu_share SHEET SUBJECT WORK.

One descent runs on the CPU, and again on the tests' stand-in for a GPU, whose own time is taken out. What is left is
the host's, with the cost of calling the device. It says nothing of how fast a real GPU is.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from calibration.hearts import SETTINGS, Sample
from tepi.eikonal import proposals
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import refine
from tepi.eikonal.screening import best_by_qrs
from tepi.inputs.sheet import choose, read_sheet
from tepi.parallel.device import CPU
from tests import emulated_gpu

on_device_s = []


def clocked(function):
    def call(*arguments, **options):
        started = time.perf_counter()
        found = function(*arguments, **options)
        on_device_s.append(time.perf_counter() - started)
        return found

    return call


def clocked_gpu(folder):
    plain, array = emulated_gpu.on_device, emulated_gpu.DeviceArray
    emulated_gpu.on_device = lambda function: plain(clocked(function))
    array.__getitem__, array.__setitem__ = clocked(array.__getitem__), clocked(array.__setitem__)
    gpu = emulated_gpu.emulated_gpu(folder)
    gpu.launch = clocked(gpu.launch)
    return gpu


def host_s(recorded, device):
    heart, shared = recorded.heart.coarsened(), recorded.model
    problem = Problem(heart, shared.coarse, shared.coarse_leads, recorded.lead_field, recorded.beat, SETTINGS, device)
    [start] = best_by_qrs(problem, proposals.of_rhythm(problem.prior, "sinus"), 1)
    start, times_s = proposals.with_scar_at(problem.prior, start, proposals.scar_places_mm(problem.prior, 1)[0]), []
    for _ in range(2):
        on_device_s.clear()
        started = time.perf_counter()
        refine(problem, start, 4)
        times_s.append(time.perf_counter() - started - np.sum(on_device_s))
    return min(times_s)


def main(sheet, name, work):
    [subject] = choose(read_sheet(Path(sheet)), [name], Path(sheet))
    recorded = Sample(subject, None, "", None, Path(work)).recorded()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        alone_s, left_s = host_s(recorded, CPU), host_s(recorded, clocked_gpu(Path(scratch)))
    print(f"{1000 * alone_s:.0f} ms on the CPU, and {1000 * left_s:.0f} ms stay: {1 - left_s / alone_s:.0%} goes")


if __name__ == "__main__":
    main(*sys.argv[1:])
