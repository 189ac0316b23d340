"""What a heartbeat may be before its recording is seen. docs/method.md gives the table and its reasons."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from tepi.anatomy.heart import Heart
from tepi.anatomy.onset_sites import DURRER_SITES, OnsetSite, site_index
from tepi.anatomy.ventricles import LV_FREE_WALL, RV_FREE_WALL, SEPTUM
from tepi.arrays import Array
from tepi.eikonal import scar
from tepi.eikonal.wall_model import WallModel
from tepi.signals.beat import Beat, is_over_by

Values = dict[str, Array]

RHYTHM_SHARES = {"sinus": 0.5, "lbbb": 0.12, "rbbb": 0.08, "paced": 0.3}
SCAR_COUNT_SHARES = 0.5, 0.42, 0.08
WIDENING_FIELDS = "amplitude", "recovery", "slowness", "geometry"
# The size of each smooth field: in an even heart, and in an uneven one.
FIELD_SDS = {
    "slowness": (0.08, 0.12),
    "fast_layer": (0.12, 0.2),
    "recovery": (4.0, 10.0),
    "amplitude": (0.005, 0.015),
    "strength": (0.0, 0.4),
    "geometry": (0.7, 1.0),
}
# Bundle branch block and pacing widen the QRS. A small heart's is narrower in proportion.
WIDE_QRS_MS = 100.0
HUMAN_HEART_MM = 90.0
SCAR_PLACES = 7
PACING_PLACES = 12
# Sites that fire early in some hearts only. They are usually overtaken by the wave from Durrer's.
FURTHER_SITES = (
    OnsetSite(True, (LV_FREE_WALL,), 0.45, 180, 15),
    OnsetSite(True, (SEPTUM, LV_FREE_WALL), 0.15, 40, 12),
    OnsetSite(False, (SEPTUM,), 0.4, 5, 9),
    OnsetSite(False, (RV_FREE_WALL,), 0.5, -25, 17),
)
SITE_SD = 0.15
"""As a share of the heart's length."""
DELAY_SD_MS = {True: 7.0, False: 10.0}
"""In the LV, and in the RV."""
PACING_SD_MM = 15.0
STATED_PACING_SD_MM = 3.0


@dataclass(frozen=True)
class Hypothesis:
    """The discrete part of a beat, and the anchors from which its free positions are measured."""

    rhythm: str
    pacing_anchor_mm: Array | None = None
    scars: tuple[scar.Anchor, ...] = ()


@dataclass(frozen=True)
class Parameters:
    """All that the eikonal model needs to simulate one beat."""

    hypothesis: Hypothesis
    values: Values

    def changed(self, **values: Array) -> "Parameters":
        return dataclasses.replace(self, values=self.values | values)


@dataclass(frozen=True)
class Gaussian:
    """Independent normal distributions of named values, flattened in one order."""

    slices: dict[str, slice]
    mean: Array
    sd: Array

    def cost(self, standardised: Array) -> tuple[float, Array]:
        """Return the negative log density, and each value's precision.

        Some hearts are more uneven than the prior says. A field that is, pays for a wider prior once, and not by the
        square: otherwise a scar would be the cheaper explanation of it.
        """
        cost = standardised @ standardised / 2
        precision = np.ones(len(standardised))
        for name in WIDENING_FIELDS:
            part = standardised[self.slices[name]]
            allowed = len(part) + 4
            excess = part @ part / allowed
            if excess > 1:
                cost -= allowed / 2 * (excess - 1 - np.log(excess))
                precision[self.slices[name]] = 1 / excess
        return float(cost), precision

    def standardised(self, values: Values) -> Array:
        return (np.concatenate([values[name] for name in self.slices]) - self.mean) / self.sd

    def values(self, standardised: Array | float = 0.0) -> Values:
        flat = self.mean + self.sd * standardised
        return {name: flat[place] for name, place in self.slices.items()}


def wide_qrs_ms(heart: Heart) -> float:
    return WIDE_QRS_MS * min(heart.frame.length_mm / HUMAN_HEART_MM, 1)


class Prior:
    def __init__(self, heart: Heart, wall: WallModel, beat: Beat, geometry_errors: int, uneven: bool = False) -> None:
        self.uneven = uneven
        self.heart = heart
        self.wall = wall
        self.timing = beat.timing
        self._geometry_errors = geometry_errors
        self.stated_site_mm = None if beat.pacing_site_mm is None else np.array(beat.pacing_site_mm)
        self._stated_rhythm = "paced" if beat.pacing_site_mm or beat.rhythm == "ectopic" else beat.rhythm
        # So loose a model could fit a narrow QRS as a block or a paced beat, with a false scar to make up the rest.
        if uneven and geometry_errors and is_over_by(beat, wide_qrs_ms(heart)):
            self._stated_rhythm = self._stated_rhythm or "sinus"
        tip = heart.frame.cavity_tip_mm / heart.frame.length_mm
        count = len(heart.grid.points_mm)
        self._sites = []
        for site in (*DURRER_SITES.values(), *FURTHER_SITES):
            endocardium = wall.lv_endocardium if site.in_lv else wall.rv_endocardium
            if len(endocardium):
                node = site_index(heart.grid, np.isin(np.arange(count), endocardium), site, tip)
                self._sites.append((site, heart.grid.points_mm[node]))

    @property
    def rhythms(self) -> list[str]:
        """A single wall has no bundle branches to tell apart."""
        possible = list(RHYTHM_SHARES) if len(self.wall.rv_endocardium) else ["sinus", "paced"]
        return [self._stated_rhythm] if self._stated_rhythm in possible else possible

    def sites(self, rhythm: str) -> list[tuple[OnsetSite, Array]]:
        return [(site, at) for site, at in self._sites if rhythm != ("lbbb" if site.in_lv else "rbbb")]

    def log_share(self, hypothesis: Hypothesis) -> float:
        """Return the log probability of the discrete part. Each anchor stands for one of several places."""
        scars = len(hypothesis.scars)
        free_site = hypothesis.rhythm == "paced" and self.stated_site_mm is None
        places = SCAR_PLACES**scars * (PACING_PLACES if free_site else 1)
        return float(np.log(RHYTHM_SHARES[hypothesis.rhythm] * SCAR_COUNT_SHARES[scars] / places))

    def adopted(self, parameters: Parameters) -> Parameters:
        """Extend the parameters of a model with fewer smooth modes to this one."""
        typical = self.of(parameters.hypothesis).values()
        given = parameters.values
        return Parameters(
            parameters.hypothesis, {name: np.r_[given[name], typical[name][len(given[name]) :]] for name in typical}
        )

    def reanchored(self, parameters: Parameters) -> Parameters:
        """Measure the same beat from anchors where its scars and pacing site now are, since they may be anywhere."""
        hypothesis = parameters.hypothesis
        rows = parameters.values["scars"].reshape(-1, len(scar.PRIOR)).copy()
        anchors = []
        for old, row in zip(hypothesis.scars, rows):
            centre_mm = scar.centre_mm(self.heart, old, row)
            new = scar.anchor_near(self.heart, self.wall, centre_mm, old.axes[0])
            anchors.append(new)
            row[scar.CENTRE] = new.axes @ (centre_mm - new.point_mm) / self.heart.frame.length_mm
        site_mm = hypothesis.pacing_anchor_mm
        if site_mm is not None and self.stated_site_mm is None:
            nodes_mm = self.heart.grid.points_mm
            site_mm = nodes_mm[np.linalg.norm(nodes_mm - parameters.values["sites"][:3], axis=1).argmin()]
        return Parameters(
            Hypothesis(hypothesis.rhythm, site_mm, tuple(anchors)), parameters.values | {"scars": rows.ravel()}
        )

    def of(self, hypothesis: Hypothesis) -> Gaussian:
        wall = self.wall
        timing = self.timing
        paced = hypothesis.rhythm == "paced"
        # Each site has three coordinates and a delay.
        sites: list[tuple[float, float]] = []
        if hypothesis.pacing_anchor_mm is not None:
            spread_mm = PACING_SD_MM if self.stated_site_mm is None else STATED_PACING_SD_MM
            sites += [(coordinate_mm, spread_mm) for coordinate_mm in hypothesis.pacing_anchor_mm]
            sites.append((0, 4))
        else:
            chosen = self.sites(hypothesis.rhythm)
            spread_mm = SITE_SD * self.heart.frame.length_mm
            first_ms = min(site.delay_ms for site, _ in chosen)
            for site, at_mm in chosen:
                sites += [(coordinate_mm, spread_mm) for coordinate_mm in at_mm]
                sites.append((site.delay_ms - first_ms + 3, DELAY_SD_MS[site.in_lv]))
        recovery_ms = (timing.t_peak_ms or timing.qrs_onset_ms + 320) - timing.qrs_onset_ms

        def then_smooth(field: str, *named: tuple[float, float]) -> list[tuple[float, float]]:
            modes = getattr(wall, f"{field}_basis").shape[1]
            smooth = [(0.0, FIELD_SDS[field][self.uneven])] * (modes - len(named))
            return [*named, *smooth]

        blocks: dict[str, list] = {
            # Logarithms of ms per mm. The first column of each basis is the whole wall, the second the RV.
            "slowness": then_smooth("slowness", (0, 0.2), (0, 0.12), (-0.1, 0.25), (0, 0.08)),
            "fast_layer": then_smooth("fast_layer", (-np.log(1.2 if paced else 1.7), 0.45), (0, 0.15)),
            "reach": [(0.83, 0.1), (0, 0.06), (0, 0.12), (0, 0.12)],
            # A thin wall has nodes on its faces only, so their fibres must stand for the flatter ones between.
            "helix": [(0, 0.25), (0, 0.25), (0, 0.4), (-0.3, 0.3)],
            "along": [(-np.log(0.65), 0.12)],
            "across": [(-np.log(0.37), 0.25)],
            "sites": sites,
            "onset": [(timing.qrs_onset_ms - 4, 5)],
            "scars": [tuple(pair) for pair in scar.PRIOR] * len(hypothesis.scars),
            "recovery": then_smooth("recovery", (recovery_ms, 30), (-15, 20), (0, 15), (5, 20), (0, 8), (0, 4)),
            "coupling": [(0.4, 0.5)],
            "shape": [(np.log(1.6), 0.7), (np.log(17), 0.5), (0.1, 0.2)],
            "amplitude": then_smooth("amplitude"),
            "anisotropy": [(0.2, 0.7)],
            # Log source strength of each face of the wall, and of the RV: a segmentation is a voxel out at best.
            "strength": then_smooth("strength", (0.1, 0.25), (0, 0.25), (0, 0.25), (0, 0.15)),
            "gain": [(0, 10.0)],
            "geometry": [(0, FIELD_SDS["geometry"][self.uneven])] * self._geometry_errors,
        }
        ends = np.cumsum([len(block) for block in blocks.values()])
        slices = {name: slice(end - len(block), end) for (name, block), end in zip(blocks.items(), ends)}
        return Gaussian(slices, *np.array([pair for block in blocks.values() for pair in block]).T)
