"""Short-axis slices, with isochrones."""

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from tepi.report.style import INK, NO_VALUE, maps_in, new_figure, scale_for
from tepi.report.wall_volume import WallVolume
from tepi.results.result import Result

HEIGHTS = 0.2, 0.37, 0.54, 0.71, 0.86
SLICED = "activation_ms", "apd_ms", "scar_probability", "viability"
ISOCHRONE_MS = 10
SMOOTHING_VOXELS = 1.2


def short_axis_slices(result: Result, wall: WallVolume) -> Figure:
    """Draw the slices as seen from the apex, so that the septum is on the left."""
    shown = {name: own for name, own in maps_in(result).items() if name in SLICED}
    height_in = 1.9 * len(shown) + 0.9
    figure = new_figure(12.5, height_in, own_layout=True)
    figure.subplots_adjust(0.07, 0.6 / height_in, 0.9, 1 - 0.3 / height_in, 0.05, 0.1)
    across_mm, up_mm, along_mm = _centres_mm(wall, 0), _centres_mm(wall, 1), _centres_mm(wall, 2)
    rows = figure.subplots(len(shown), len(HEIGHTS), sharex=True, sharey=True, squeeze=False)
    for plots, (name, own) in zip(rows, shown.items()):
        scale = scale_for(own, result[name])
        for plot, height in zip(plots, HEIGHTS):
            level = int(np.abs(along_mm - height * wall.surface.vertices_mm[:, 2].max()).argmin())
            nearest = wall.nearest[:, :, level].T
            inside, values = nearest >= 0, result[name][nearest]
            known = inside & np.isfinite(values)
            total = ndimage.gaussian_filter(np.where(known, values, 0.0), SMOOTHING_VOXELS)
            weight = ndimage.gaussian_filter(known.astype(float), SMOOTHING_VOXELS)
            smooth = np.ma.array(total / np.maximum(weight, 1e-9), mask=~known)
            colours = np.where(inside[..., None], scale.to_rgba(smooth), 1.0)
            plot.imshow(colours, origin="lower", extent=(-across_mm[0], -across_mm[-1], up_mm[0], up_mm[-1]))
            if inside.any():
                plot.contour(-across_mm, up_mm, inside, [0.5], colors=NO_VALUE, linewidths=0.7)
            if name == "activation_ms" and known.sum() > 4:
                levels = np.arange(-ISOCHRONE_MS, smooth.max() + ISOCHRONE_MS + 1, ISOCHRONE_MS)
                plot.contour(-across_mm, up_mm, smooth, levels, colors="white", linewidths=0.5)
            plot.set(xlim=(-across_mm[-1], -across_mm[0]))
            plot.tick_params(labelsize=8)
            plot.locator_params(nbins=4)
            if name == next(iter(shown)):
                plot.set_title(f"{along_mm[level]:.0f} mm above the apex", size=10, color=INK)
        figure.colorbar(scale, plots[-1].inset_axes((1.05, 0, 0.05, 1))).set_label(
            own.label.replace(" (", "\n("), size=9
        )
    oriented = result.has_segments
    figure.supxlabel("RV and septum ← → lateral wall (mm)" if oriented else "mm", size=10)
    figure.supylabel("Inferior ← → anterior (mm)" if oriented else "mm", size=10, x=0.01)
    return figure


def _centres_mm(wall: WallVolume, axis: int) -> np.ndarray:
    voxels = wall.voxels
    return voxels.corner_mm[axis] + voxels.spacing_mm * np.arange(voxels.shape[axis])
