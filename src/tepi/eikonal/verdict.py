"""From the evidence for a scar to a probability, by rules that were set on hearts whose truth is known.

With an imperfect model a scar always buys some fit, and buys more the worse the model is. So that gain is discounted
by the signs of error, and is then read, with the survey, against what healthy and scarred hearts gave.
"""

from dataclasses import dataclass

import numpy as np

from tepi.anatomy.ventricles import LV_FREE_WALL
from tepi.eikonal.constants import CONSTANTS, Rule
from tepi.eikonal.prior import Prior
from tepi.eikonal.problem import Problem
from tepi.eikonal.refinement import Fit
from tepi.eikonal.survey import Kind


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    survey: float
    """Its log odds. They are infinite where the scar is known."""
    gain: float = 0.0
    """The discounted log Bayes factor of the best fit with a scar over the best without."""
    specific: bool = True
    """False if another disease would explain the recording as well as a scar does."""
    doubt: float = 1.0
    """1 where the model explains the recording as well as it can; more where it has to strain."""
    model_error: float = 0.0
    """The α of the best fit in the search."""
    confounded: bool = False
    """Whether the fitted scar lies where the rhythm's own delay does."""
    doubt_fall: float = 0.0
    """The log of the doubt without a scar over that with one."""

    @property
    def rule(self) -> Rule:
        return CONSTANTS.rules.get(self.kind, Rule())

    @property
    def terms(self) -> tuple[float, float, float, float]:
        """Errors of the model have long tails, so large evidence counts for little more than clear evidence."""
        # This is large only where a scar explains the recording with little error or strain.
        clean_gain = self.gain / (self.doubt * max(self.model_error / CONSTANTS.verdicts.clean_error, 1)) ** 2
        # This levels off, so that however much of a poor fit a scar mends, it is not found by that alone.
        mended = float(2 * np.tanh(self.doubt_fall / CONSTANTS.verdicts.clear_doubt_fall))
        return 1.0, float(2 * np.arcsinh(self.survey / 2)), float(2 * np.arcsinh(clean_gain / 5)), mended

    @property
    def log_odds(self) -> float:
        if self.kind == "known":
            return self.survey
        rule = self.rule
        log_odds = float(
            np.dot(self.terms, [rule.log_odds_at_zero, rule.per_survey, rule.per_gain, rule.per_doubt_fall])
        )
        # The electrograms' curve knows gains only from hearts whose steepness spoke for a scar.
        uncalibrated = self.kind == "electrograms" and self.survey < 0
        return min(log_odds, 0) if self.confounded or uncalibrated else log_odds


def doubt_of(fit: Fit, prior: Prior) -> float:
    """Measure how much more error there is than expected. It is about 1 for a heart that the model could have made.

    It is the error left in the signals, times that which was taken up by straining the prior: under the prior, the
    squares of the standardised values add up to about the number that the recording determines.
    """
    standardised = prior.of(fit.parameters.hypothesis).standardised(fit.parameters.values)
    determined = len(standardised) - np.sum(fit.root**2)
    return float(
        max(fit.model_error / CONSTANTS.verdicts.usual_error, 1) ** 2 * max(standardised @ standardised / determined, 1)
    )


def mimics_a_block(fit: Fit, problem: Problem) -> bool:
    """In a right block, how the wave crosses the septum and enters the RV is unknown, and a scar there can shape it."""
    grid = problem.prior.heart.grid
    scar_ml = np.zeros(len(grid.volume_ml))
    for effect in problem.model.scar_effects(fit.parameters):
        scar_ml[effect.nodes] += grid.volume_ml[effect.nodes] * (effect.inside_mm[0] > 0)
    on_the_way = scar_ml[grid.wall.region != LV_FREE_WALL].sum() > CONSTANTS.verdicts.share_in_a_block * scar_ml.sum()
    return fit.parameters.hypothesis.rhythm == "rbbb" and bool(on_the_way)


def discount(doubt: float, problem: Problem, body_assumed: bool) -> float:
    """Return what differences of log evidence are divided by."""
    timing, constants = problem.prior.timing, CONSTANTS.verdicts
    width = max((timing.qrs_end_ms - timing.qrs_onset_ms) / constants.usual_qrs_ms, 1)
    # A worse model both inflates every difference and leaves more for a needless scar to explain.
    shared = 1 + problem.electrograms / constants.independent_electrograms
    return doubt**2 * width * shared * assumption_doubt(problem, body_assumed)


def assumption_doubt(problem: Problem, body_assumed: bool) -> float:
    wall = CONSTANTS.verdicts.assumed_wall_doubt if problem.prior.heart.wall_assumed else 1
    return wall * (CONSTANTS.verdicts.assumed_body_doubt if body_assumed else 1)
