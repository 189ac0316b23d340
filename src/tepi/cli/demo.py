"""`tepi demo`."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from tepi.cli.options import chosen_settings
from tepi.cli.run import run
from tepi.errors import InputError
from tepi.formats.atomic import PARTIAL
from tepi.formats.ownership import require_replaceable
from tepi.results.folder import COHORT, REPORT, SEGMENTS, SWEEP
from tepi.workflow.folder import last_config

SHEET = Path(".phantoms", "subjects.tsv")


def demo(options: argparse.Namespace) -> int:
    """Simulate phantom subjects, and reconstruct them."""
    from tepi.phantoms.cohort import write_phantoms

    chosen_settings(options)
    options.sheet, options.subjects = options.out / SHEET, None
    tables = [options.out / name for name in (COHORT, SEGMENTS, SWEEP, REPORT)]
    require_replaceable(*tables)
    has_other_results = not options.sheet.exists() and any(path.exists() for path in tables)
    if has_other_results or last_config(options.out).get("sheet", str(SHEET)) != str(SHEET):
        raise InputError(f"{options.out} holds the results of another run. Choose another --out.")
    if not options.sheet.exists():
        require_replaceable(options.sheet.parent)
        print("Simulating phantoms", flush=True)
        options.out.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=options.out, prefix=PARTIAL) as scratch:
            write_phantoms(Path(scratch, "phantoms")).parent.rename(options.sheet.parent)
    print(f"Sheet: {options.sheet}", flush=True)
    return run(options)
