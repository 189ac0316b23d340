"""`tepi export`."""

import argparse


def export(options: argparse.Namespace) -> int:
    """Write one result as a time series for ParaView, and its scar probability as NIfTI."""
    from tepi.report.exports import export_result
    from tepi.results.files import read_result

    datasets, attributes = read_result(options.result)
    folder = options.result if options.result.is_dir() else options.result.parent
    print(*export_result(folder, attributes | datasets, options.like), sep="\n")
    return 0
