"""`tepi export`."""

import argparse


def export(options: argparse.Namespace) -> int:
    """Write one result for ParaView and as NIfTI or, if asked, onto your own mesh or for openCARP."""
    from tepi.report.exports import export_result
    from tepi.report.mesh_maps import export_mesh_maps
    from tepi.report.opencarp_set import export_opencarp

    if options.opencarp:
        print(export_opencarp(options.result, options.opencarp, options.edge_mm))
    if options.mesh:
        print(export_mesh_maps(options.result, options.mesh))
    if options.like or not (options.mesh or options.opencarp):
        print(*export_result(options.result, options.like), sep="\n")
    return 0
