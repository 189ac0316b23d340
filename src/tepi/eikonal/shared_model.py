"""All that the recordings on one geometry share."""

from dataclasses import dataclass, replace

from tepi.anatomy.heart import Heart
from tepi.eikonal import population
from tepi.eikonal.model import generic_model
from tepi.eikonal.network import ScarNetwork, train_network
from tepi.eikonal.prior import FEWEST_BODY_LEADS, Hypothesis
from tepi.eikonal.wall_model import WallModel, build_wall_model
from tepi.forward.lead_basis import LeadBasis
from tepi.forward.lead_field import LeadField
from tepi.forward.shape_functions import moving_least_squares
from tepi.parallel.backend import repeatable_rounding
from tepi.setting_groups import ForwardSettings


@dataclass(frozen=True)
class SharedModel:
    fine: WallModel
    leads: LeadBasis
    coarse: WallModel
    coarse_leads: LeadBasis
    """The search works on the coarse grid. Its values mean the same on the fine one."""
    network: ScarNetwork | None = None
    ecg_scars: population.EcgScars | None = None


def build_shared_model(heart: Heart, leads: LeadBasis) -> SharedModel:
    coarse = heart.coarsened()
    thinned = moving_least_squares(heart.grid.points_mm, coarse.grid.points_mm) @ leads.potentials
    return SharedModel(build_wall_model(heart), leads, build_wall_model(coarse), replace(leads, potentials=thinned))


def with_surveys(shared: SharedModel, heart: Heart, lead_field: LeadField, forward: ForwardSettings) -> SharedModel:
    """Add what the survey of these electrodes can work out before any recording."""
    if lead_field.on_heart.any():
        return shared
    model, electrodes = (
        generic_model(heart.coarsened(), shared.coarse, shared.coarse_leads, forward),
        len(lead_field.on_heart),
    )
    with repeatable_rounding():
        if electrodes >= FEWEST_BODY_LEADS:
            sinus = Hypothesis("sinus")
            return replace(shared, network=train_network(model, (sinus, model.prior.of(sinus))))
        # The population's rule was set in an assumed body. In known ones, simulated healthy hearts broke it.
        if lead_field.assumed and electrodes <= population.MOST_LEADS:
            return replace(shared, ecg_scars=population.simulate_ecg_scars(model))
    return shared
