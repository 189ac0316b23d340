"""`tepi export`."""

import argparse


def export(options: argparse.Namespace) -> int:
    """Write one result as a time series for ParaView, and its scar probability as NIfTI."""
    from tepi.report.exports import export_result

    for line in export_result(options.result, options.like):
        print(line)
    return 0
