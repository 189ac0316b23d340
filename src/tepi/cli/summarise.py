"""`tepi summarise`."""

import argparse


def summarise(options: argparse.Namespace) -> int:
    """Sum up a run's measures by any column, with paired differences, a figure and a paragraph of methods."""
    from tepi.report.statistics import write_statistics

    for path in write_statistics(options.results, options.by, options.out or options.results / "statistics"):
        print(f"Wrote {path}")
    return 0
