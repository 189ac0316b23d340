"""Every feature, by the command and by the API, on a small and a large input. The worst gap is printed first.

The gap is the time over what a user should have to wait. The phantoms here serve nowhere else.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import tepi
from tepi.phantoms.cohort import Phantom, write_phantoms
from tepi.phantoms.simulate import PhantomScar

COMMAND = Path(sys.executable).with_name("tepi")
WAIT_S = {"estimate": 30, "anything else": 10}
SMALL = {"points": 600, "anatomy.grid_nodes": 3000, "ensemble.searches": 2, "joint.centres": 100}
LARGE = {"ensemble": 10_000, "joint": 5000, "rrsr": 5000, "dual": 2500, "ukf": 1000}


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def command(*words):
    return lambda: subprocess.run([COMMAND, *map(str, words)], check=True, capture_output=True)


def as_words(settings):
    return ["--set", *(f"{name}={value}" for name, value in settings.items())]


def times_of(sheet, size, folder):
    """Yield each feature's name, its kind of wait, and its time."""
    subject = tepi.load_subject(sheet, "one")
    for estimator, points in LARGE.items():
        settings = (SMALL if size == "small" else {"points": points}) | {"estimator": estimator}
        words = "run", sheet, "--out", folder / estimator, *as_words(settings)
        yield f"tepi run, {estimator}", "estimate", seconds(command(*words))
        if size == "small" or estimator == "ensemble":
            yield f"reconstruct, {estimator}", "estimate", seconds(lambda own=settings: tepi.reconstruct(subject, own))
    one = folder / "ensemble/one"
    result = tepi.open_result(one)
    site_mm = result["origin_mm"]
    (folder / "grid.yaml").write_text(
        f"signals.added_noise_share: {np.linspace(0, 0.2, 2 if size == 'small' else 8).tolist()}"
    )
    sweep = "sweep", sheet, "--grid", folder / "grid.yaml", "--out", folder / "sweep", "--estimator", "rrsr"
    yield "tepi sweep", "estimate", seconds(command(*sweep, *as_words(SMALL)))
    actions = {
        "tepi check": command("check", sheet, "--out", folder / "check"),
        "tepi export": command("export", one),
        "tepi export --mesh": command("export", one, "--mesh", sheet.with_name("heart.vtu")),
        "tepi export --opencarp": command(
            "export", one, "--opencarp", folder / "carp", "--edge-mm", 2 if size == "small" else 0.8
        ),
        "tepi predict": command("predict", one, "--pace", *site_mm, "--out", folder / "paced"),
        "tepi resynchronise": command("resynchronise", one, "--out", folder / "paced"),
        "tepi pacemap": command("pacemap", one, "--beat", one, "--out", folder / "paced"),
        "tepi summarise": command("summarise", one.parent),
        "open_result": lambda: tepi.open_result(one),
        "write_report": lambda: result.write_report(folder / "report"),
        "predict": lambda: result.predict(site_mm),
    }
    for name, action in actions.items():
        yield name, "anything else", seconds(action)


def cohort_of(sheet, count):
    """Return the time and the controller's memory for so many recordings, and the time to gather them again."""
    header, row = sheet.read_text().splitlines()
    rows = [f"s{n}{row.removeprefix('one')}\t{150 + n}" for n in range(count)]
    (many := sheet.with_name(f"{count}.tsv")).write_text("\n".join([f"{header}\tend_ms", *rows]))
    words = (
        "run",
        many,
        "--out",
        many.with_suffix(""),
        "--estimator",
        "rrsr",
        *as_words(SMALL | {"findings.reports": False}),
    )
    started, peak_mb = time.perf_counter(), 0
    run = psutil.Popen([COMMAND, *map(str, words)], stdout=subprocess.DEVNULL)
    while run.poll() is None:
        try:
            peak_mb = max(peak_mb, sum(own.memory_info().rss for own in (run, *run.children())) / 1e6)
        except psutil.Error:
            continue
        time.sleep(0.2)
    run_s = time.perf_counter() - started
    (many.with_suffix("") / "cohort.tsv").unlink()
    return run_s, peak_mb, seconds(command(*words))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        phantom = Phantom("one", on_body=False, scar=PhantomScar(radius_mm=19), pacing=(-60, 0.4, 0.0))
        sheet, found, cohorts = write_phantoms(Path(scratch, "data"), (phantom,), 15_000), [], {}
        for size, count in (("small", 4), ("large", 40)):
            (folder := Path(scratch, size)).mkdir()
            found += [
                (taken_s / WAIT_S[kind], taken_s, f"{name}, {size}")
                for name, kind, taken_s in times_of(sheet, size, folder)
            ]
            *cohorts[count], gather_s = cohort_of(sheet, count)
            found.append((gather_s / WAIT_S["anything else"], gather_s, f"gathering {count} recordings"))
    print("  gap  seconds")
    for gap, taken_s, name in sorted(found, reverse=True):
        print(f"{gap:5.1f} {taken_s:8.1f}  {name}")
    for count, (run_s, peak_mb) in cohorts.items():
        print(f"{count} recordings: {run_s:.0f} s, and {peak_mb:.0f} MB in the controller")


if __name__ == "__main__":
    main()
