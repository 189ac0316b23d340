"""The peaks that together explain a heart's recordings, each with its share of the posterior."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from scipy.special import expit, softmax

from tepi.eikonal import proposals
from tepi.eikonal.case import Case
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts
from tepi.eikonal.search import Peak, Search, ranked
from tepi.eikonal.survey import Kind, Survey, families, pooled
from tepi.eikonal.verdict import Evidence, assumption_doubt, discount, doubt_of, mimics_a_block, tempered_cost

SCAR_FREE_PEAKS, SCARRED_PEAKS, FAMILIES = 2, 5, 5


@dataclass(frozen=True)
class Part:
    peak: Peak
    weight: float
    family: Infarcts | None = None
    """The scars that the peak's own stands for, if it came from a survey."""


@dataclass(frozen=True)
class Explanation:
    parts: list[Part]
    evidence: Evidence


def explain(search: Search, cases: list[Case]) -> Explanation:
    def doubt_at(peak: Peak) -> float:
        return float(np.mean([doubt_of(fit, case.problem.prior) for fit, case in zip(peak.fits, cases)]))

    def divisor_at(peak: Peak) -> float:
        doubt = doubt_at(peak)
        return float(np.mean([discount(doubt, case.problem, case.recorded.lead_field.assumed) for case in cases]))

    def judged_by(peak: Peak) -> tuple[Kind, Survey | None]:
        kinds = [case.kind(fit.parameters.hypothesis.rhythm) for case, fit in zip(cases, peak.fits)]
        best = min(kinds, key=get_args(Kind).index)
        surveys = [case.survey for case, kind in zip(cases, kinds) if case.survey and kind == best == case.survey.kind]
        return best, pooled(surveys) if surveys else None

    def log_odds_of(survey: Survey) -> float:
        """An ECG's survey was calibrated in an assumed body."""
        assumed = [assumption_doubt(case.problem, case.recorded.lead_field.assumed) for case in cases]
        return survey.log_odds / (1 if survey.kind == "ecg" else max(assumed))

    def grouped(survey: Survey | None) -> list[Infarcts]:
        prior = cases[0].problem.prior
        return families(survey.infarcts, prior.heart, prior.wall, FAMILIES) if survey else []

    kind, survey = judged_by(Peak([case.rhythms[0].settled for case in cases]))
    on_heart = all(case.recorded.beat.on_heart.all() for case in cases)
    # A search would say little where nine electrodes let the model fit nearly any ECG without a scar, or where the
    # electrograms' steepness speaks against one.
    if kind in ("known", "ecg") or (on_heart and survey and survey.log_odds < 0):
        best = search.joined([case.rhythms[0] for case in cases])
        if survey is None:
            return Explanation(
                [Part(best, 1)], Evidence(kind, np.inf if best.scar_count else -np.inf, doubt=doubt_at(best))
            )
        evidence = Evidence(kind, log_odds_of(survey), specific=survey.specific, doubt=doubt_at(best))
        scar_free, scarred = [Part(best, 1)], _around(search, best, grouped(survey))
    else:
        # Few leads let a scar in sinus rhythm mimic any block.
        rhythms = [case.rhythms[:1] if kind == "few leads" else case.rhythms for case in cases]
        peaks = search.with_and_without_scar(rhythms, grouped(survey))
        if on_heart:
            peaks = _of_likeliest_rhythms(peaks, cases, divisor_at(peaks[0]))
        best, clear, fitted = peaks[0], ranked(peaks, 0)[0], [peak for peak in peaks if peak.scar_count]
        kind, survey = judged_by(best)
        doubt, divisor = doubt_at(best), divisor_at(best)
        gain = float((clear.cost - fitted[0].cost) / divisor)
        confounded = any(mimics_a_block(fit, case.problem) for fit, case in zip(fitted[0].fits, cases))
        evidence = Evidence(
            kind=kind,
            survey=log_odds_of(survey) if survey else 0,
            gain=gain / len(cases),
            specific=survey.specific if survey else True,
            doubt=doubt,
            model_error=best.fits[0].model_error,
            confounded=confounded and not survey,
            doubt_fall=float(np.log(doubt_at(clear) / doubt_at(fitted[0]))),
        )
        scar_free, scarred = (
            _tempered(ranked(peaks, 0)[:SCAR_FREE_PEAKS], divisor),
            _tempered(fitted[:SCARRED_PEAKS], divisor),
        )
        if survey:
            # A fitted scar that gains little is mostly standing in for the model's error.
            limits = CONSTANTS.verdicts
            trust = limits.most_fitted_share * max(gain, 0) / (max(gain, 0) + limits.half_trusted_gain)
            unscarred = Peak([replace(fit, parameters=proposals.without_scar(fit.parameters)) for fit in best.fits])
            scarred = _scaled(scarred, trust) + _scaled(_around(search, unscarred, grouped(survey)), 1 - trust)
    probability = expit(evidence.log_odds)
    return Explanation(_scaled(scar_free, 1 - probability) + _scaled(scarred, probability), evidence)


def _of_likeliest_rhythms(peaks: list[Peak], cases: list[Case], divisor: float) -> list[Peak]:
    """Keep one rhythm for each beat, of those in which scar was sought."""

    def rhythms(peak: Peak) -> list[str]:
        return [fit.parameters.hypothesis.rhythm for fit in peak.fits]

    sought = {tuple(rhythms(peak)) for peak in peaks if peak.scar_count}
    groups = [[peak for peak in peaks if tuple(rhythms(peak)) == own] for own in sorted(sought)]
    return min(groups, key=lambda group: tempered_cost(group[0].fits, [case.problem.prior for case in cases], divisor))


def _around(search: Search, scar_free: Peak, groups: list[Infarcts]) -> list[Part]:
    """Fit the heart around the typical scar of each family."""
    starts = [[proposals.with_infarct(own, family, 0) for own in scar_free.start] for family in groups]
    peaks = search.refined(starts, 4, "fitting around scars", hold_scars=True)
    return [Part(peak, len(family) / sum(map(len, groups)), family) for peak, family in zip(peaks, groups)]


def _tempered(peaks: list[Peak], divisor: float) -> list[Part]:
    weights = softmax([-peak.cost / (CONSTANTS.search.peak_temperature * divisor) for peak in peaks])
    return [Part(peak, weight) for peak, weight in zip(peaks, weights)]


def _scaled(parts: list[Part], share: float) -> list[Part]:
    return [replace(part, weight=share * part.weight) for part in parts]
