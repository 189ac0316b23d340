"""What a heartbeat may be before its recording is seen. docs/method.md gives the table and its reasons."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.heart import Heart
from tepi.arrays import Array
from tepi.eikonal import scar
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import territory_weights
from tepi.eikonal.wall_model import WallModel
from tepi.forward.lead_basis import LeadBasis
from tepi.signals.beat import Beat, KnownScar
from tepi.signals.timing import Timing

Values = dict[str, Array]

# The derivatives rely on this order: first all that moves activation, and last what only mixes the leads.
BLOCKS = (
    *("slowness", "fast_layer", "reach", "helix", "along", "across", "stimulus", "onset", "scars"),
    *("recovery", "coupling", "shape", "notch", "amplitude", "anisotropy", "strength", "plateau", "gain", "geometry"),
)
PLATEAU_TIMES = 8
USUAL_T_PEAK_MS = 320.0
FEWEST_BODY_LEADS = 20
"""That count as a map."""


@dataclass(frozen=True)
class TissueMap:
    """A wall that is given node by node, with no shape of scar. Its scar's values then say only what fills it."""

    inside_mm: Array
    log_slowness: Array


@dataclass(frozen=True)
class Hypothesis:
    """The discrete part of a beat, and the anchors from which its free positions are measured."""

    rhythm: str
    pacing_anchor_mm: Array | None = None
    scars: tuple[scar.Anchor, ...] = ()
    tissue: TissueMap | None = None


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
    def __init__(self, heart: Heart, wall: WallModel, beat: Beat, leads: LeadBasis) -> None:
        self.heart = heart
        self.wall = wall
        self.timing = beat.timing
        self._geometry_errors, self._body = len(leads.mixing) - 1, leads.body
        self.stated_site_mm = None if beat.pacing_site_mm is None else np.array(beat.pacing_site_mm)
        self.known_inside_mm = inside_mm(beat.known_scar, heart.grid.points_mm) if beat.known_scar else None
        """For each node, if the scar is given."""
        self._stated_rhythm = "paced" if beat.pacing_site_mm or beat.rhythm == "ectopic" else beat.rhythm
        self._gaussians: dict[tuple[bool, int], Gaussian] = {}
        self._territory_weights = territory_weights(heart)
        rhythms, on_body = CONSTANTS.rhythms, not beat.on_heart[~beat.withheld].all()
        qrs_ms = beat.timing.qrs_end_ms - beat.timing.qrs_onset_ms
        qrs_ms /= min(heart.frame.length_mm / rhythms.human_heart_mm, 1)
        log_odds = rhythms.log_odds_per_ms * (qrs_ms - rhythms.wide_qrs_ms)
        self._wide_log_odds = on_body * np.clip(log_odds, -rhythms.most_log_odds, rhythms.most_log_odds)
        self._ruled_out = ["paced"] if on_body and qrs_ms < rhythms.narrow_qrs_ms else []
        self._few_leads = on_body and beat.used_mv.shape[1] < FEWEST_BODY_LEADS
        if self._few_leads and qrs_ms < rhythms.wide_qrs_ms:
            # So few leads cannot tell a block from a scar, and the width must decide, as it does in the clinic.
            self._ruled_out = ["lbbb", "rbbb", "paced"]
        if not on_body and qrs_ms < rhythms.wide_qrs_ms:
            # Electrograms may not see one ventricle, whose block would then be the simplest explanation.
            self._ruled_out = ["lbbb", "rbbb"]

    @property
    def rhythms(self) -> list[str]:
        """A single wall has no bundle branches to tell apart."""
        possible = list(CONSTANTS.rhythms.shares) if len(self.wall.rv_endocardium) else ["sinus", "paced"]
        if self._stated_rhythm in possible:
            return [self._stated_rhythm]
        return [rhythm for rhythm in possible if rhythm not in self._ruled_out]

    def log_rhythm_share(self, hypothesis: Hypothesis) -> float:
        """Return the log probability of the rhythm. An anchor stands for one of several places."""
        free_site = hypothesis.rhythm == "paced" and self.stated_site_mm is None
        places = CONSTANTS.rhythms.pacing_places if free_site else 1
        by_width = 0 if hypothesis.rhythm == "sinus" else self._wide_log_odds
        penalty = CONSTANTS.paced_penalty if free_site and self._few_leads else 0
        return float(np.log(CONSTANTS.rhythms.shares[hypothesis.rhythm] / places) + by_width - penalty)

    def log_scar_share(self, hypothesis: Hypothesis) -> float:
        """Return the log probability of so many scars, in these places."""
        nodes = [np.linalg.norm(self.wall.mid_wall_mm - own.point_mm, axis=1).argmin() for own in hypothesis.scars]
        places = np.prod(self._territory_weights[nodes] / CONSTANTS.scars.places)
        return float(np.log(CONSTANTS.scars.count_shares[len(nodes)] * places))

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
        moved = dataclasses.replace(hypothesis, pacing_anchor_mm=site_mm, scars=tuple(anchors))
        return Parameters(moved, parameters.values | {"scars": rows.ravel()})

    def given_inside_mm(self, hypothesis: Hypothesis) -> Array | None:
        """Return how far inside the scar each node lies, unless the scar's values decide that."""
        return hypothesis.tissue.inside_mm if hypothesis.tissue else self.known_inside_mm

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
        timing, rhythms = self.timing, CONSTANTS.rhythms
        blocks = {name: np.column_stack([normal.mean, normal.sd]) for name, normal in CONSTANTS.prior.items()}
        if paced:
            site_sd_mm = rhythms.pacing_sd_mm if self.stated_site_mm is None else rhythms.stated_pacing_sd_mm
            blocks["stimulus"] = np.tile([0, site_sd_mm], (3, 1))
            blocks["onset"][0, 0] = rhythms.paced_onset_ms
            blocks["fast_layer"][0, 0] = -np.log(rhythms.paced_fast_layer_m_per_s)
        blocks["onset"][0, 0] += timing.qrs_onset_ms
        blocks["recovery"][0, 0] += to_t_peak_ms(timing)
        blocks["scars"] = np.tile(scar.PRIOR, (scars, 1))
        blocks["gain"] = np.array([[0, 10.0]])
        blocks["geometry"] = np.tile([0, 1.0], (self._geometry_errors, 1))
        if self._body:
            named = blocks[f"{self._body}_body"]
            blocks["geometry"][: len(named)] = named
        ends = np.cumsum([len(blocks[name]) for name in BLOCKS])
        slices = {name: slice(end - len(blocks[name]), end) for name, end in zip(BLOCKS, ends)}
        return Gaussian(slices, *np.vstack([blocks[name] for name in BLOCKS]).T)


def to_t_peak_ms(timing: Timing) -> float:
    """Return the time from the QRS onset to the T wave's peak, or the usual one if that was not recorded."""
    return timing.t_peak_ms - timing.qrs_onset_ms if timing.t_peak_ms else USUAL_T_PEAK_MS


def inside_mm(known: KnownScar, points_mm: Array) -> Array:
    """Return how far inside a given scar each point lies. Its edge is midway between samples that differ."""
    to_scar_mm, to_rest_mm = (KDTree(known.points_mm[own]).query(points_mm)[0] for own in (known.scar, ~known.scar))
    return np.clip(to_rest_mm - to_scar_mm, -100, 100).astype(np.float32)
