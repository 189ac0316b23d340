"""A result's fitted heart, ready to be paced anywhere."""

import numpy as np
from scipy.special import ndtri

from tepi.arrays import Array
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.kernels import RECOVERY
from tepi.eikonal.model import TYPICAL_ACTIVATION_MS, EikonalModel, Wave, blank_prior
from tepi.eikonal.prior import Parameters
from tepi.eikonal.stored_model import restored
from tepi.errors import InputError
from tepi.results.result import Result
from tepi.setting_groups import ForwardSettings

FARTHEST_FROM_WALL_MM = 15.0
LONGEST_DELAY_MS = 100.0
MOST_SITES = 16
PARTLY_CARRIED = "slowness", "along", "across", "helix", "strength", "amplitude", "notch"
NOT_CARRIED = "reach", "anisotropy", "plateau"
UNSEEN = "fast_layer", "coupling", "onset"


class PacedHeart(EikonalModel):
    """Its `stimulus` has a row for each site: x, y and z in mm, and the delay in ms."""

    def __init__(self, result: Result) -> None:
        if "model/nodes_mm" not in result:
            raise InputError(
                f"The result of {result.subject} holds no fitted heart. Estimate it again with this version of TEPI, "
                "by the estimator ensemble or joint. A prediction or a sweep's summary holds none."
            )
        stored, self.result = restored(result), result
        prior = blank_prior(stored.heart, stored.wall, stored.leads, stored.timing)
        super().__init__(prior, stored.leads, ForwardSettings(**result.settings["forward"]), result.step_ms)
        rng, was_paced = np.random.default_rng(0), result["rhythm"] in ("paced", "ectopic")
        # Evenly spaced quantiles keep the draws' mean free of chance.
        normal = ndtri((np.arange(len(stored.draws)) + 0.5) / len(stored.draws))
        normals = rng.permuted(np.tile(normal, (len(UNSEEN), 1)), axis=1).T
        self.draws = [_when_paced(draw, own, was_paced) for draw, own in zip(stored.draws, normals)]
        self._lateness_ms = stored.activation_ms - np.float32(stored.timing.qrs_onset_ms + TYPICAL_ACTIVATION_MS)

    def checked_sites(self, sites: list[list[float]]) -> Array:
        """Give each site a delay, and move one that lies just outside onto the wall."""
        if not 0 < len(sites) <= MOST_SITES:
            raise InputError(f"Give from 1 to {MOST_SITES} pacing sites.")
        if any(len(site) not in (3, 4) or not np.isfinite(site).all() for site in sites):
            raise InputError("A pacing site is three numbers, x y z in mm, and perhaps a fourth: its delay in ms.")
        rows, surface = np.array([[*site, 0][:4] for site in sites], float), self.heart.surface
        if np.ptp(rows[:, 3]) > LONGEST_DELAY_MS:
            raise InputError(f"The pacing sites' delays may differ by at most {LONGEST_DELAY_MS:g} ms.")
        for row in rows[:, None, :3]:
            if not surface.contains(row)[0]:
                if (gap_mm := surface.distance_mm(row)[0]) > FARTHEST_FROM_WALL_MM:
                    raise InputError(
                        f"The pacing site {row[0].tolist()} lies {gap_mm:.0f} mm from the wall. "
                        "Give it in mm, in the frame of the heart's file."
                    )
                row[:] = surface.closest(row)[0]
        return rows

    def paced(self, draw: Parameters, choices: list[Array]) -> list[Wave]:
        """Simulate one beat of this draw for each choice of sites. The first site to fire starts the QRS."""
        onset_ms = self.prior.timing.qrs_onset_ms + draw.values["onset"]
        return self.simulate([draw.changed(stimulus=sites, onset=onset_ms - sites[:, 3].min()) for sites in choices])

    def fields(self, parameters: Parameters) -> Array:
        """Under the recorded beat's activation, recovery stays as it was fitted, whatever the new coupling."""
        fields, values = super().fields(parameters), parameters.values
        fields[RECOVERY] += (values["fitted_coupling"] - values["coupling"]) * self._lateness_ms
        return fields

    def starts(self, parameters: Parameters) -> tuple[Array, Array, Array]:
        start_ms = np.full(len(self.nodes_mm), np.inf)
        for *site_mm, delay_ms in parameters.values["stimulus"]:
            nodes, own_ms, _ = super().starts(parameters.changed(stimulus=np.array(site_mm)))
            start_ms[nodes] = np.minimum(start_ms[nodes], own_ms + delay_ms)
        nodes = np.flatnonzero(np.isfinite(start_ms))
        return nodes, start_ms[nodes], np.zeros((len(nodes), 0))


def _when_paced(draw: Parameters, normal: Array, was_paced: bool) -> Parameters:
    """A conducted beat cannot show how a wave from the muscle enters the fast layer, nor how recovery would follow."""
    usual = {name: np.array(own.mean) for name, own in (CONSTANTS.prior | CONSTANTS.paced_beat).items()}
    for name, z in zip(UNSEEN, normal):
        usual[name][0] += z * CONSTANTS.paced_beat[name].sd[0]
    draw = draw.changed(fitted_coupling=draw.values["coupling"], onset=usual["onset"])
    if was_paced:
        return draw
    values = {name: usual[name] for name in (*UNSEEN, *NOT_CARRIED)}
    for name in PARTLY_CARRIED:
        values[name] = usual[name] + CONSTANTS.spread.carried_over * (draw.values[name] - CONSTANTS.prior[name].mean)
    return draw.changed(**values)
