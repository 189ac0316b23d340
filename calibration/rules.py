"""Set the rule that turns each kind of evidence into a probability and a verdict."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, logit, ndtri

from calibration.hearts import SETTINGS
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.fit import explained
from tepi.parallel.backend import Backend

# Few maps are known, and the next may lie beyond any of them. So log odds get this margin.
MARGIN = 0.3
FALSE_MAP_SHARE = 0.01
"""So few hearts cannot show a rate this low, so it is read from a normal curve through the scar-free ones."""
LEAST_PROBABILITY = 0.75
"""Of any verdict's being right. Simulated classes can lie much farther apart than real ones will."""
MISSED_SHARE = 0.08
"""Of the scarred hearts, thin and small scars included, that may be called `none`."""
UNUSED_BY_MAPS = {
    *("rules", "spread", "activation_sd_factors", "filter_evidence"),
    *("healthy_ecg", "infarct_ecg_errors", "tallest_healthy_qrs_mv"),
    *("usual_qrs", "typical_likeness", "paced_penalty"),
}


def evidence_of(sample):
    key = (
        sample.subject.signals,
        SETTINGS.ensemble,
        CONSTANTS.model_dump(exclude=UNUSED_BY_MAPS),
    )
    return sample.kept("evidence", key, lambda: explained([sample.recorded(True)], SETTINGS, Backend())[0].evidence)


def fitted_rule(evidence, scarred, false_share=0.0, rules_out=True):
    """Fit log odds with the two classes weighing the same. No evidence for a scar may count against one."""
    terms, scarred = np.array([own.terms for own in evidence]), np.array(scarred)
    weights = np.where(scarred, 0.5 / scarred.mean(), 0.5 / (1 - scarred.mean()))

    def cost(line):
        return -weights @ log_expit(np.where(scarred, 1, -1) * (terms @ line)) + line[1:] @ line[1:] / 2

    line = minimize(cost, [0, 0.1, 0.1, 0.1], bounds=[(None, None), *[(0, None)] * 3]).x.round(3)
    log_odds, specific = terms @ line, np.array([own.specific for own in evidence])
    scar_free = np.where(specific, log_odds, log_odds.min())[~scarred]
    found_above = np.quantile(scar_free, 1 - false_share) + (0 if false_share else MARGIN)
    if not false_share:
        # Where the two classes leave a gap, its middle is safer, and finds as many.
        nearest_scarred = log_odds[scarred & (log_odds > found_above)].min()
        found_above = max(found_above, (scar_free.max() + nearest_scarred) / 2)
        found_above = max(found_above, scar_free.mean() + ndtri(1 - FALSE_MAP_SHARE) * scar_free.std(ddof=1))
        found_above = max(found_above, logit(LEAST_PROBABILITY))
    none_below = min(np.quantile(log_odds[scarred], MISSED_SHARE) - MARGIN, -logit(LEAST_PROBABILITY))
    none_below = none_below if rules_out else -np.inf
    found, none = specific & (log_odds > found_above), log_odds < none_below
    return dict(zip(("log_odds_at_zero", "per_survey", "per_gain", "per_doubt_fall"), line.tolist())) | {
        "found_above": round(float(found_above), 2),
        "none_below": round(float(none_below), 2) if rules_out else None,
        "set_on": {
            name: {"all": int(own.sum()), "found": int(found[own].sum()), "none": int(none[own].sum())}
            for name, own in (("scarred", scarred), ("scar_free", ~scarred))
        },
    }
