"""What a heartbeat may be before its recording is seen. docs/method.md gives the table and its reasons."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal import scar
from tepi.eikonal.wall_model import WallModel
from tepi.signals.beat import Beat

Values = dict[str, Array]

RHYTHM_SHARES = {"sinus": 0.5, "lbbb": 0.12, "rbbb": 0.08, "paced": 0.3}
SCAR_COUNT_SHARES = 0.5, 0.42, 0.08
# The standard deviation of each smooth field. Source strength is nearly even, or it could stand in for any scar.
FIELD_SDS = {
    "slowness": 0.08,
    "fast_layer": 0.2,
    "purkinje": 10.0,
    "recovery": 7.0,
    "amplitude": 0.008,
    "strength": 0.05,
}
PLATEAU_TIMES = 8
PLATEAU_SDS = (0.04, 0.04, 0.04, 0.02, 0.012)
"""In the order of the plateau basis, as shares of the action potential's height."""
# Block and pacing are defined by a wide QRS on the body, and a small heart's is narrower in proportion.
NARROW_QRS_MS, WIDE_QRS_MS = 100.0, 120.0
HUMAN_HEART_MM = 90.0
LOG_ODDS_PER_MS, MOST_LOG_ODDS = 2.0, 30.0
"""Of a block or a paced beat, by the QRS's width. They are bounded, since a faint end of the QRS is often missed."""
FEWEST_BODY_LEADS = 20
"""That count as a map."""
SCAR_PLACES = 7
PACING_PLACES = 12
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

    def standardised(self, values: Values) -> Array:
        return (np.concatenate([values[name] for name in self.slices]) - self.mean) / self.sd

    def values(self, standardised: Array | float = 0.0) -> Values:
        flat = self.mean + self.sd * standardised
        return {name: flat[place] for name, place in self.slices.items()}


class Prior:
    def __init__(self, heart: Heart, wall: WallModel, beat: Beat, geometry_errors: int) -> None:
        self.heart = heart
        self.wall = wall
        self.timing = beat.timing
        self._geometry_errors = geometry_errors
        self.stated_site_mm = None if beat.pacing_site_mm is None else np.array(beat.pacing_site_mm)
        self._stated_rhythm = "paced" if beat.pacing_site_mm or beat.rhythm == "ectopic" else beat.rhythm
        self._gaussians: dict[tuple[bool, int], Gaussian] = {}
        on_body = not beat.on_heart[~beat.withheld].all()
        qrs_ms = (beat.timing.qrs_end_ms - beat.timing.qrs_onset_ms) / min(heart.frame.length_mm / HUMAN_HEART_MM, 1)
        self._wide_log_odds = on_body * np.clip(LOG_ODDS_PER_MS * (qrs_ms - WIDE_QRS_MS), -MOST_LOG_ODDS, MOST_LOG_ODDS)
        self._ruled_out = ["paced"] if on_body and qrs_ms < NARROW_QRS_MS else []
        if on_body and beat.used_mv.shape[1] < FEWEST_BODY_LEADS and qrs_ms < WIDE_QRS_MS:
            # So few leads cannot tell a block from a scar, and the width must decide, as it does in the clinic.
            self._ruled_out = ["lbbb", "rbbb", "paced"]
        if not on_body and qrs_ms < WIDE_QRS_MS:
            # Electrograms may not see one ventricle, whose block would then be the simplest explanation.
            self._ruled_out = ["lbbb", "rbbb"]

    @property
    def rhythms(self) -> list[str]:
        """A single wall has no bundle branches to tell apart."""
        possible = list(RHYTHM_SHARES) if len(self.wall.rv_endocardium) else ["sinus", "paced"]
        if self._stated_rhythm in possible:
            return [self._stated_rhythm]
        return [rhythm for rhythm in possible if rhythm not in self._ruled_out]

    def log_share(self, hypothesis: Hypothesis) -> float:
        """Return the log probability of the discrete part. Each anchor stands for one of several places."""
        scars = len(hypothesis.scars)
        free_site = hypothesis.rhythm == "paced" and self.stated_site_mm is None
        places = SCAR_PLACES**scars * (PACING_PLACES if free_site else 1)
        by_width = 0 if hypothesis.rhythm == "sinus" else self._wide_log_odds
        return float(np.log(RHYTHM_SHARES[hypothesis.rhythm] * SCAR_COUNT_SHARES[scars] / places) + by_width)

    def typical(self, hypothesis: Hypothesis) -> Parameters:
        return Parameters(hypothesis, self.of(hypothesis).values())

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
            site_mm = nodes_mm[np.linalg.norm(nodes_mm - parameters.values["stimulus"], axis=1).argmin()]
        return Parameters(
            Hypothesis(hypothesis.rhythm, site_mm, tuple(anchors)), parameters.values | {"scars": rows.ravel()}
        )

    def of(self, hypothesis: Hypothesis) -> Gaussian:
        kind = hypothesis.rhythm == "paced", len(hypothesis.scars)
        if kind not in self._gaussians:
            self._gaussians[kind] = self._gaussian(*kind)
        gaussian = self._gaussians[kind]
        if hypothesis.pacing_anchor_mm is None:
            return gaussian
        mean = gaussian.mean.copy()
        mean[gaussian.slices["stimulus"]] = hypothesis.pacing_anchor_mm
        return dataclasses.replace(gaussian, mean=mean)

    def _gaussian(self, paced: bool, scars: int) -> Gaussian:
        timing = self.timing
        recovery_ms = (timing.t_peak_ms or timing.qrs_onset_ms + 320) - timing.qrs_onset_ms

        def then_smooth(field: str, *named: tuple[float, float]) -> list[tuple[float, float]]:
            modes = getattr(self.wall, f"{field}_basis").shape[1]
            return [*named, *[(0.0, FIELD_SDS[field])] * (modes - len(named))]

        if paced:
            stimulus = [(0.0, PACING_SD_MM if self.stated_site_mm is None else STATED_PACING_SD_MM)] * 3
        else:
            stimulus = then_smooth("purkinje", (1.3, 0.3), (0, 6), (0, 5), (12, 12))
        # Each value has a mean and a standard deviation.
        blocks: dict[str, list] = {
            # Logarithms of ms per mm. The first column of each basis is the whole wall, the second the RV.
            "slowness": then_smooth("slowness", (0, 0.2), (0, 0.12), (-0.1, 0.25), (0, 0.08)),
            "fast_layer": then_smooth("fast_layer", (-np.log(1.2 if paced else 1.7), 0.45), (0, 0.15)),
            "reach": [(0.83, 0.1), (0, 0.06), (0, 0.12), (0, 0.12)],
            # A thin wall has nodes on its faces only, so their fibres must stand for the flatter ones between.
            "helix": [(0, 0.25), (0, 0.25), (0, 0.4), (-0.3, 0.3)],
            "along": [(-np.log(0.65), 0.12)],
            "across": [(-np.log(0.37), 0.25)],
            "stimulus": stimulus,
            # The network's usual time lies after the onset, which its earliest part makes.
            "onset": [(timing.qrs_onset_ms + (-4 if paced else 8), 6)],
            "scars": [tuple(pair) for pair in scar.PRIOR] * scars,
            "recovery": then_smooth("recovery", (recovery_ms, 30), (-15, 20), (0, 15), (5, 20), (0, 8), (0, 4)),
            "coupling": [(0.4, 0.5)],
            # Log ms of the upstroke and of the final fall, the shares of the sag and the dome, and log ms of those two.
            "shape": [(np.log(1.4), 0.2), (np.log(15), 0.5), (0.4, 0.2), (0.05, 0.08), (2.7, 0.2), (4.0, 0.2)],
            "amplitude": then_smooth("amplitude"),
            # The wall's bulk conductivity is anisotropic too, which offsets that of its sources.
            "anisotropy": [(-0.5, 0.5)],
            # Log source strength of each face of the wall, and of the RV: a segmentation is a voxel out at best.
            "strength": then_smooth("strength", (0, 0.15), (0, 0.15), (0, 0.15), (-0.1, 0.25)),
            "plateau": [(0, sd) for sd in PLATEAU_SDS] * PLATEAU_TIMES,
            "gain": [(0, 10.0)],
            "geometry": [(0, 1.0)] * self._geometry_errors,
        }
        ends = np.cumsum([len(block) for block in blocks.values()])
        slices = {name: slice(end - len(block), end) for (name, block), end in zip(blocks.items(), ends)}
        return Gaussian(slices, *np.array([pair for block in blocks.values() for pair in block]).T)
