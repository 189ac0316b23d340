"""What a sinus beat cannot say of a paced one, from paced beats whose activation is known."""

import numpy as np

from calibration.prior import pinned_fit

BLOCKS = "slowness", "fast_layer", "reach", "along", "across", "coupling", "onset"


def paced_values(sample):
    problem, fit = pinned_fit(sample, "paced")
    values = fit.parameters.values | {"onset": fit.parameters.values["onset"] - problem.prior.timing.qrs_onset_ms}
    return {name: values[name] for name in BLOCKS}


def summary(found):
    columns = {name: np.array([own[name] for own in found]) for name in BLOCKS}
    return {
        name: {"mean": own.mean(axis=0).round(3).tolist(), "sd": own.std(axis=0, ddof=1).round(3).tolist()}
        for name, own in columns.items()
    }
