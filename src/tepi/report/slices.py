"""Short-axis slices, with isochrones."""

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from tepi.report.style import INK, NO_VALUE, maps_in, new_figure, scale_for
from tepi.report.wall_volume import WallVolume
from tepi.results.files import Stored

HEIGHTS = 0.2, 0.37, 0.54, 0.71, 0.86
ISOCHRONE_MS = 10


def short_axis_slices(result: Stored, wall: WallVolume) -> Figure:
    """Seen from the apex, so the septum is on the left."""
    shown = {
        name: own for name, own in maps_in(result).items() if name in ("activation_ms", "apd_ms", "scar_probability")
    }
    figure, voxels = new_figure(12.5, 2.0 * len(shown) + 0.6), wall.voxels
    across_mm, up_mm, along_mm = (
        voxels.corner_mm[n] + voxels.spacing_mm * np.arange(voxels.shape[n]) for n in range(3)
    )
    rows = figure.subplots(len(shown), len(HEIGHTS), sharex=True, sharey=True, squeeze=False)
    for plots, (name, own) in zip(rows, shown.items()):
        scale = scale_for(own, result[name])
        for plot, height in zip(plots, HEIGHTS):
            level = int(np.abs(along_mm - height * wall.surface.vertices_mm[:, 2].max()).argmin())
            inside = (nearest := wall.nearest[:, :, level].T) >= 0
            known = inside & np.isfinite(values := result[name][nearest])
            total, weight = (ndimage.gaussian_filter(part, 1.2) for part in (np.where(known, values, 0.0), known * 1.0))
            smooth = np.ma.array(total / np.maximum(weight, 1e-9), mask=~known)
            colours = np.where(inside[..., None], scale.to_rgba(smooth), 1.0)
            plot.imshow(colours, origin="lower", extent=(-across_mm[0], -across_mm[-1], up_mm[0], up_mm[-1]))
            if inside.any():
                plot.contour(-across_mm, up_mm, inside, [0.5], colors=NO_VALUE, linewidths=0.7)
            if name == "activation_ms" and known.sum() > 4:
                levels = np.arange(0, smooth.max() + ISOCHRONE_MS + 1, ISOCHRONE_MS)
                plot.contour(-across_mm, up_mm, smooth, levels, colors="white", linewidths=0.5)
            plot.set(xlim=(-across_mm[-1], -across_mm[0]))
            plot.tick_params(labelsize=8)
            if name == next(iter(shown)):
                plot.set_title(f"{along_mm[level]:.0f} mm above the apex", size=10, color=INK)
        figure.colorbar(scale, ax=plots, pad=0.01).set_label(own.label.replace(" (", "\n("), size=9)
    oriented = result["segment"].any()
    figure.supxlabel("RV and septum ← → lateral wall (mm)" if oriented else "mm", size=10)
    figure.supylabel("Inferior ← → anterior (mm)" if oriented else "mm", size=10)
    return figure
