"""The joint estimator: free the default estimator's wall from any shape of scar, and infer it from whole beats."""

from dataclasses import dataclass, replace

import numpy as np

from tepi.arrays import Array
from tepi.eikonal import proposals
from tepi.eikonal.draws import cell_means
from tepi.eikonal.explanation import Part
from tepi.eikonal.fit import explained, fine_search, posteriors_from
from tepi.eikonal.kernels import SHARE, SLOWNESS
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.posterior import EikonalPosterior
from tepi.eikonal.prior import Parameters, TissueMap
from tepi.eikonal.search import Peak
from tepi.estimators import Recorded
from tepi.joint.inversion import invert
from tepi.joint.misfit import Misfit
from tepi.joint.settings import JointSettings
from tepi.joint.tissue import TissuePrior
from tepi.parallel.backend import Backend, repeatable_rounding

WALLS = 20
"""Draws of the tissue, around each of which the rest of the heart is fitted again."""
BATCH = 32


@dataclass(frozen=True)
class JointPosterior(EikonalPosterior):
    tissue_maps: dict[str, Array]


def estimate_jointly(recordings: list[Recorded], settings: JointSettings, backend: Backend) -> list[JointPosterior]:
    """The verdict stays the default's. The inversion starts from its likelier side, and redraws the scar."""
    with repeatable_rounding():
        explanation, recordings = explained(recordings, settings, backend)
        scarred = explanation.evidence.log_odds > 0
        likelier = [part for part in explanation.parts if bool(part.peak.scar_count) == scarred]
        search = fine_search(recordings, settings, backend)
        model = search.problems[0].model
        chance = _scar_chance(model, likelier)
        prior = TissuePrior(model.heart, settings.joint.centres, chance, model.prior.known_inside_mm)
        start = _freed(
            model, max(likelier, key=lambda part: part.weight).peak.start, prior.tissue(np.zeros(prior.size))
        )
        [fitted] = search.refined([start], 3, "freeing the scar's shape")
        doubt = explanation.evidence.doubt
        misfits = [Misfit(*own, doubt) for own in zip(search.problems, recordings, fitted.start)]
        half = np.random.default_rng([settings.seed, 3]).normal(size=(prior.size, WALLS // 2))
        with backend.thread_pool() as pool:

            def of_batch(members: Array) -> Array:
                tissues = [prior.tissue(values) for values in members]
                # Beats of one heart share its errors, so their evidence is averaged, and not added up.
                return np.vstack([misfit(tissues) for misfit in misfits]) / np.sqrt(len(misfits))

            def residuals_of(members: Array) -> Array:
                return np.hstack(list(pool.map(of_batch, np.split(members.T, range(BATCH, len(members.T), BATCH)))))

            draws = invert(residuals_of, np.hstack([half, -half]), settings.joint.iterations, backend)[1]
        # The fits that follow magnify any difference between the ranks' sums.
        walls = [prior.tissue(values) for values in backend.communicator.broadcast(draws).T]
        if scarred or recordings[0].beat.known_scar:
            share = sum(part.weight for part in likelier)
            parts = [part for part in explanation.parts if bool(part.peak.scar_count) != scarred]
            parts += [Part(_in_wall(fitted, wall), share / WALLS) for wall in walls]
            explanation = replace(explanation, parts=parts)
        maps = _tissue_maps(model, [proposals.with_tissue(fitted.start[0], wall) for wall in walls])
        posteriors = posteriors_from(explanation, recordings, settings, backend)
        return [JointPosterior(**vars(posterior), tissue_maps=maps) for posterior in posteriors]


def _scar_chance(model: EikonalModel, parts: list[Part]) -> Array:
    """Return each node's chance of lying in a scar, over these parts."""
    inside = np.zeros((len(parts), len(model.nodes_mm)))
    for own, part in zip(inside, parts):
        if part.family:
            own[:] = part.family.inside(model.heart, model.wall).mean(axis=0)
        else:
            for effect in model.scar_effects(part.peak.start[0]):
                own[effect.nodes[effect.inside_mm[0] > 0]] = 1
    return np.average(inside, axis=0, weights=[part.weight for part in parts])


def _freed(model: EikonalModel, start: list[Parameters], tissue: TissueMap) -> list[Parameters]:
    """Give the beats this wall, and one set of values for what fills its scar."""
    donor = start[0]
    if len(donor.hypothesis.scars) != 1 and model.prior.known_inside_mm is None:
        place_mm = model.wall.mid_wall_mm[tissue.inside_mm.argmax()]
        donor = proposals.with_scar_at(model.prior, proposals.without_scar(donor), place_mm)
    return [proposals.with_tissue(proposals.with_scars_of(own, donor), tissue) for own in start]


def _in_wall(peak: Peak, wall: TissueMap) -> Peak:
    return Peak([replace(fit, parameters=proposals.with_tissue(fit.parameters, wall)) for fit in peak.fits])


def _tissue_maps(model: EikonalModel, draws: list[Parameters]) -> dict[str, Array]:
    """Conductivity goes as the square of speed, and is given against the same heart with no scar and an even wall."""
    cells, even = cell_means(model.heart), model.fields(proposals.with_tissue(proposals.without_scar(draws[0]), None))
    fields = np.array([model.fields(own) for own in draws])
    maps: dict[str, Array] = {}
    for name, values in (
        ("viability", fields[:, SHARE]),
        ("conductivity", (even[SLOWNESS] / fields[:, SLOWNESS]) ** 2),
    ):
        on_cloud = values @ cells.T
        maps |= {name: on_cloud.mean(axis=0), f"{name}_sd": on_cloud.std(axis=0)}
    return maps
