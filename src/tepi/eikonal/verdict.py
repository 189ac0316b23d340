"""From the evidence for a scar to a probability and a verdict, by rules that were set on hearts whose truth is known.

With an imperfect model a scar always buys some fit, and buys more the worse the model is. So the evidence is discounted
by the signs of that, and is then read against what healthy and scarred hearts gave. calibration/ derives the rules.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import linalg

from tepi.eikonal.prior import Prior
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit

RULES_FILE = Path(__file__).with_name("verdict.json")
Kind = Literal["ecg", "body", "electrograms", "few leads"]
# Neighbouring electrograms share their errors, which the likelihood takes as independent.
INDEPENDENT_ELECTROGRAMS = 32
# A wider QRS holds more of the model's error for a scar to take up.
USUAL_QRS_MS = 110.0
# Geometry that was assumed holds errors that the misfit no longer shows.
ASSUMED_WALL_DOUBT, ASSUMED_BODY_DOUBT = 3.0, 2.0


@dataclass(frozen=True)
class Rule:
    """Log odds are for a population in which half of the hearts have a scar."""

    log_odds_at_zero: float
    log_odds_per_unit: float
    found_above: float | None
    none_below: float | None
    """None where that verdict is never given."""

    def log_odds(self, evidence: float) -> float:
        return self.log_odds_at_zero + self.log_odds_per_unit * squashed(evidence)


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    for_scar: float
    specific: bool = True
    """False if another disease would explain the recording as well as a scar does."""

    @property
    def rule(self) -> Rule:
        return _rules().get(self.kind, Rule(0, 0, None, None))

    @property
    def log_odds(self) -> float:
        return self.rule.log_odds(self.for_scar)


def squashed(evidence: float) -> float:
    """Errors of the model have long tails, so a large gain counts for little more than a clear one."""
    return 10 * np.arcsinh(evidence / 10)


def doubt_of(fit: Fit, prior: Prior, least_error: float) -> float:
    """Measure how much more error there is than expected. It is about 1 for a heart that the model could have made.

    It is the error left in the signals, times that which was taken up by straining the prior: under the prior, the
    squares of the standardised values add up to about the number that the recording determines.
    """
    standardised = prior.of(fit.parameters.hypothesis).standardised(fit.parameters.values)
    determined = len(standardised) - np.trace(linalg.inv(fit.hessian))
    return float((fit.model_error / least_error) ** 2 * max(standardised @ standardised / determined, 1))


def discount(doubt: float, problem: Problem, body_assumed: bool) -> float:
    """Return what differences of log evidence are divided by."""
    timing = problem.prior.timing
    width = max((timing.qrs_end_ms - timing.qrs_onset_ms) / USUAL_QRS_MS, 1)
    wall = ASSUMED_WALL_DOUBT if problem.prior.heart.wall_assumed else 1
    body = ASSUMED_BODY_DOUBT if body_assumed else 1
    # A worse model both inflates every difference and leaves more for a needless scar to explain.
    return doubt**2 * width * wall * body * (1 + problem.electrograms / INDEPENDENT_ELECTROGRAMS)


@cache
def _rules() -> dict[str, Rule]:
    return {kind: Rule(**stored["rule"]) for kind, stored in json.loads(RULES_FILE.read_bytes()).items()}
