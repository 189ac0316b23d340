"""The names of the files that are made from results, and how to clear away those that are out of date."""

from pathlib import Path

from tepi.formats.ownership import Kind, kind_of, remove_if_ours

POSTERIOR, SUMMARY, POINT_CLOUD, REPORT = "posterior.h5", "summary.h5", "findings.vtu", "report.html"
COHORT, SEGMENTS, SWEEP, VALIDATION = "cohort.tsv", "segments.tsv", "sweep.tsv", "validation.tsv"
SITES, MESH_MAPS = "sites.tsv", "maps.vtu"
TIME_SERIES, TIME_SERIES_DATA, SCAR_IMAGE = "potential.xdmf", "potential.h5", "scar_probability.nii.gz"

SUBJECT_FIGURES = {
    "bulls-eye": "figures/bulls-eye.svg",
    "slices": "figures/slices.png",
    "signals": "figures/signals.png",
    "action-potentials": "figures/action-potentials.png",
    "geometry": "figures/geometry.png",
    "references": "figures/references.png",
}
COHORT_FIGURES = {"frequency": "figures/scar-frequency.svg", "agreement": "figures/bland-altman.svg"}
MAPPED_MEASURES = (
    "withheld_error",
    "withheld_correlation",
    "innovation_log_likelihood",
    "normalised_innovation",
    "scar_volume_ml",
    "r",
    "error_ms",
    "dice",
    "reference_activation_r",
    "reference_dice",
    "same_verdict",
    "activation_change_ms",
    "scar_overlap",
    "lv_rv_delay_change_ms",
)
HEAT_MAPS = {measure: f"heat-maps/{measure}.png" for measure in MAPPED_MEASURES}
# The XDMF file goes last, since the other two of a 0.2.0 export are known by it.
EXPORTS: dict[str, Kind] = {SCAR_IMAGE: "scar image", TIME_SERIES_DATA: "time series data", TIME_SERIES: "time series"}


def own_figures(folder: Path) -> list[Path]:
    """List the figures that TEPI wrote for the report in this folder."""
    names = (*SUBJECT_FIGURES.values(), *COHORT_FIGURES.values(), *HEAT_MAPS.values())
    return [folder / name for name in names if kind_of(folder / name) == "figure"]


def remove_report(folder: Path) -> None:
    """Delete TEPI's report and figures. The page goes last, since 0.2.0's figures are known by it."""
    for path in own_figures(folder):
        path.unlink(missing_ok=True)
    remove_if_ours(folder / REPORT, "page")


def remove_exports(folder: Path) -> None:
    """Delete what `tepi export` wrote in this folder, and nothing else."""
    remove_if_ours(folder / MESH_MAPS, "point cloud")
    for name, kind in EXPORTS.items():
        remove_if_ours(folder / name, kind)
