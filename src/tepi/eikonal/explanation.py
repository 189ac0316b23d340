"""The peaks that together explain a heart's recordings, each with its share of the posterior."""

import math
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from scipy.special import expit, softmax

from tepi.eikonal import proposals
from tepi.eikonal.case import Case
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts
from tepi.eikonal.paced_survey import survey_paced_beat
from tepi.eikonal.rhythms import are_paced, paced_on_the_heart
from tepi.eikonal.search import Peak, Search, ranked
from tepi.eikonal.survey import Kind, Survey, families, pooled
from tepi.eikonal.verdict import Evidence, assumption_doubt, discount, doubt_of, mimics_a_block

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
    kind, survey = _judged_by(Peak([case.rhythms[0].settled for case in cases]), cases)
    # A search would say little where nine electrodes let the model fit nearly any ECG without a scar, or where the
    # electrograms' steepness speaks against one.
    if kind in ("known", "ecg") or (_on_heart(cases) and survey and survey.log_odds < 0):
        return _without_search(search, cases, kind, survey)
    # Few leads let a scar in sinus rhythm mimic any block.
    rhythms = [case.rhythms[:1] if kind == "few leads" else case.rhythms for case in cases]
    peaks = search.with_and_without_scar(rhythms, _grouped(survey, cases, 1) if survey else [])
    return _from_peaks(search, cases, _of_likeliest_rhythms(peaks, cases) if _on_heart(cases) else peaks)


def _without_search(search: Search, cases: list[Case], kind: Kind, survey: Survey | None) -> Explanation:
    best = search.joined([case.rhythms[0] for case in cases])
    if kind == "electrograms":
        best = search.settled(best)
    if survey is None:
        known = Evidence(kind, np.inf if best.scar_count else -np.inf, doubt=_doubt_at(best, cases))
        return Explanation([Part(best, 1)], known)
    evidence = Evidence(kind, _log_odds_of(survey, cases), specific=survey.specific, doubt=_doubt_at(best, cases))
    probability = expit(evidence.log_odds)
    scarred = _around(search, best, _grouped(survey, cases, probability))
    return Explanation([Part(best, 1 - probability), *_scaled(scarred, probability)], evidence)


def _from_peaks(search: Search, cases: list[Case], peaks: list[Peak]) -> Explanation:
    best, clear, fitted = peaks[0], ranked(peaks, 0), [peak for peak in peaks if peak.scar_count]
    (kind, survey), doubt = _judged_by(best, cases), _doubt_at(best, cases)
    divisor = float(np.mean([discount(doubt, case.problem, case.recorded.lead_field.assumed) for case in cases]))
    gain = float((clear[0].cost - fitted[0].cost) / divisor)
    confounded = any(mimics_a_block(fit, case.problem) for fit, case in zip(fitted[0].fits, cases))
    evidence = Evidence(
        kind=kind,
        survey=_log_odds_of(survey, cases) if survey else 0,
        gain=gain / len(cases),
        specific=survey.specific if survey else True,
        doubt=doubt,
        model_error=best.fits[0].model_error,
        confounded=confounded and not survey,
        doubt_fall=math.log(_doubt_at(clear[0], cases) / _doubt_at(fitted[0], cases)),
    )
    if _wants_paced_survey(best, cases, evidence):
        survey = survey_paced_beat(cases[0])
        evidence = replace(evidence, kind=survey.kind, survey=_log_odds_of(survey, cases))
    probability, limits = expit(evidence.log_odds), CONSTANTS.verdicts
    # A fitted scar that gains little is mostly standing in for the model's error.
    trust = limits.most_fitted_share * max(gain, 0) / (max(gain, 0) + limits.half_trusted_gain) if survey else 1
    scar_free = _tempered(clear[: _worth(SCAR_FREE_PEAKS, 1 - probability)], divisor)
    scarred = _scaled(_tempered(fitted[: _worth(SCARRED_PEAKS, probability)], divisor), trust)
    if survey:
        unscarred = Peak([replace(fit, parameters=proposals.without_scar(fit.parameters)) for fit in best.fits])
        scarred += _scaled(_around(search, unscarred, _grouped(survey, cases, probability)), 1 - trust)
    return Explanation(_scaled(scar_free, 1 - probability) + _scaled(scarred, probability), evidence)


def _wants_paced_survey(best: Peak, cases: list[Case], evidence: Evidence) -> bool:
    """It takes longer than the fit, so it is kept for a lone paced map in which the fit does not rule scar out."""
    of_whole_map = cases[0].survey is not None and cases[0].survey.kind == "body"
    ruled_out = evidence.rule.none_below is not None and evidence.log_odds < evidence.rule.none_below
    return are_paced(best.fits) == (True,) and of_whole_map and not ruled_out


def _on_heart(cases: list[Case]) -> bool:
    return all(case.recorded.beat.on_heart.all() for case in cases)


def _doubt_at(peak: Peak, cases: list[Case]) -> float:
    return float(np.mean([doubt_of(fit, case.problem.prior) for fit, case in zip(peak.fits, cases)]))


def _judged_by(peak: Peak, cases: list[Case]) -> tuple[Kind, Survey | None]:
    kinds = [case.kind(fit.parameters.hypothesis.rhythm) for case, fit in zip(cases, peak.fits)]
    best = min(kinds, key=get_args(Kind).index)
    surveys = [case.survey for case, kind in zip(cases, kinds) if case.survey and kind == best == case.survey.kind]
    return best, pooled(surveys) if surveys else None


def _log_odds_of(survey: Survey, cases: list[Case]) -> float:
    """An ECG's survey was calibrated in an assumed body."""
    assumed = [assumption_doubt(case.problem, case.recorded.lead_field.assumed) for case in cases]
    return survey.log_odds / (1 if survey.kind == "ecg" else max(assumed))


def _grouped(survey: Survey, cases: list[Case], share: float) -> list[Infarcts]:
    prior = cases[0].problem.prior
    return families(survey.infarcts, prior.heart, prior.wall, _worth(FAMILIES, share))


def _worth(peaks: int, share: float) -> int:
    """Each peak costs a fit, so a side with a small share of the draws gets few of them."""
    return max(math.ceil(peaks * share), 1)


def _of_likeliest_rhythms(peaks: list[Peak], cases: list[Case]) -> list[Peak]:
    """A scar may have changed which beats are paced. Only choices in which one was sought can be compared."""
    sought = {are_paced(peak.fits) for peak in peaks if peak.scar_count}
    rivals = [peak.fits for peak in peaks if are_paced(peak.fits) in sought]
    paced = paced_on_the_heart(rivals, [case.problem.prior for case in cases])
    return [peak for peak in peaks if are_paced(peak.fits) == paced]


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
