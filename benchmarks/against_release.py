"""Whole runs from the command to the report, against TEPI 0.2.0 on the same machine: about 45 minutes on two cores.

    python benchmarks/against_release.py REFERENCE_DATA WORK [MOST_RECORDINGS]

It needs this repository's history. The last argument shortens each cohort. The results stay in WORK.
"""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT, RELEASE = Path(__file__).parents[1], "6e3b3c8"
MAIN = "import sys; from tepi.cli.main import main; sys.exit(main())"
TINY = "--set", "points=500", "anatomy.grid_nodes=2500", "ensemble.searches=1", "ensemble.rounds=1"


def seconds(source, *words):
    started, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(source / "src")}
    subprocess.run([sys.executable, "-c", MAIN, *map(str, words)], env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def subjects(sheet, keep=lambda row: True):
    return [row["subject"] for row in csv.DictReader(sheet.read_text().splitlines(), delimiter="\t") if keep(row)]


def jobs(source, data, work, most):
    """Yield each job's name and time."""
    simulated, monodomain = (data / name / "subjects.tsv" for name in ("simulated", "monodomain"))
    maps = subjects(monodomain, lambda row: "body" in row["electrodes"])[-11:][::-1]

    def run(sheet, names, out, *more):
        return seconds(source, "run", sheet, "--subjects", ",".join(names), "--out", work / out, *more)

    # The first run of an installation compiles its kernels.
    run(monodomain, maps[:1], "warm", *TINY)
    first_s, more_s = run(monodomain, maps[:1], "one"), run(monodomain, maps[:2], "one")
    yield "one more recording on a known geometry", more_s
    yield "a new geometry: the first recording less that", first_s - more_s
    for name, sheet, names in (("simulated", simulated, subjects(simulated)), ("monodomain", monodomain, maps[:10])):
        yield f"{len(names[:most])} recordings of {name}", run(sheet, names[:most], name)
    yield "tepi demo", seconds(source, "demo", "--out", work / "demo")


def main(data, work, most=None):
    data, work, most = Path(data).resolve(), Path(work).resolve(), most and int(most)
    (release := work / "release").mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", release], input=subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT))
    for (name, old_s), (_, new_s) in zip(jobs(release, data, work / "old", most), jobs(ROOT, data, work / "new", most)):
        print(f"{name}: {old_s:.0f} s then, {new_s:.0f} s now: {old_s / new_s:.1f} times", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
