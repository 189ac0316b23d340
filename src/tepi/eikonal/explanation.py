"""The fits that together explain a recording, each with its share of the posterior."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from tepi.arrays import Array
from tepi.eikonal import population, proposals
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.prior import FEWEST_BODY_LEADS
from tepi.eikonal.refinement import Fit
from tepi.eikonal.search import ScarFree, Search, ranked
from tepi.eikonal.verdict import Evidence, Kind, discount, doubt_of
from tepi.forward.lead_field import LeadField
from tepi.signals.beat import Beat

# Two descents to one peak can end this far apart in log evidence.
PEAK_TEMPERATURE = 10.0
SCAR_FREE_FITS, SCARRED_FITS = 2, 5


@dataclass(frozen=True)
class Explanation:
    fits: list[Fit]
    weights: Array
    evidence: Evidence
    doubt: float


def explain(
    search: Search, rhythms: list[ScarFree], all_leads: EikonalModel, lead_field: LeadField, beat: Beat, floor: float
) -> Explanation:
    """`all_leads` gives the signals of every electrode, on the search's grid. `floor` is the least model error."""
    best = rhythms[0].settled
    columns = population.standard_columns(beat, lead_field.electrodes_mm)
    # The population's rule was set in an assumed body. In known ones, simulated healthy hearts broke it.
    if columns and lead_field.assumed and best.parameters.hypothesis.rhythm == "sinus":
        found = population.population_evidence(all_leads, beat, columns)
        return by_population(search, best, found, doubt_of(best, search.problem.prior, floor))
    return by_fit(search, search.with_and_without_scar(rhythms), lead_field, beat, floor)


def by_population(search: Search, scar_free: Fit, found: population.PopulationEvidence, doubt: float) -> Explanation:
    """The population says how likely each scar is, and the heart is then fitted around the likeliest."""
    evidence = Evidence("ecg", found.against_healthy, found.against_other_disease > 0)
    order = np.argsort(-found.weights, kind="stable")
    quantiles = (np.arange(SCARRED_FITS) + 0.5) / SCARRED_FITS
    chosen, counts = np.unique(order[np.searchsorted(np.cumsum(found.weights[order]), quantiles)], return_counts=True)
    starts = [proposals.with_scars_of(scar_free.parameters, found.scars[index]) for index in chosen]
    scarred = search.refined(starts, 3, "fitting around scars", hold_scars=True)
    probability = expit(evidence.log_odds)
    weights = np.r_[1 - probability, probability * counts / SCARRED_FITS]
    return Explanation([scar_free, *scarred], weights, evidence, doubt)


def by_fit(search: Search, fits: list[Fit], lead_field: LeadField, beat: Beat, floor: float) -> Explanation:
    problem = search.problem
    scar_free = ranked(fits, 0)[:SCAR_FREE_FITS]
    scarred = [fit for fit in ranked(fits) if fit.scar_count][:SCARRED_FITS]
    doubt = doubt_of(ranked(fits)[0], problem.prior, floor)
    divisor = discount(doubt, problem, lead_field.assumed)
    on_body = np.sum(~beat.withheld & ~beat.on_heart)
    kind: Kind = "electrograms" if problem.electrograms else "body" if on_body >= FEWEST_BODY_LEADS else "few leads"
    evidence = Evidence(kind, (scar_free[0].evidence_cost - scarred[0].evidence_cost) / divisor)
    weights = [
        share * softmax([-fit.evidence_cost / (PEAK_TEMPERATURE * divisor) for fit in side])
        for side, share in zip((scar_free, scarred), softmax([0, evidence.log_odds]))
    ]
    return Explanation([*scar_free, *scarred], np.concatenate(weights), evidence, doubt)
