"""Measure what the model misses of a body-surface map, in richer hearts whose activation is known."""

import numpy as np

from calibration.hearts import modelled_mv
from calibration.prior import FITTED_BLOCKS, pinned_fit
from tepi.arrays import rms
from tepi.eikonal.channels import BODY_CHANNELS, body_channels
from tepi.eikonal.map_samples import samples_of_recording
from tepi.eikonal.multipoles import multipole_signals

# The channels do not determine the weakest multipoles, and a few dozen beats do not settle their covariance.
RIDGE, LEAST_VARIANCE = 3e-4, 0.03


def error_of(sample):
    """Return samples × multipoles. The sources are the prior's, since fitted ones would have taken up the error."""
    recorded, (problem, fit) = sample.recorded(), pinned_fit(sample, "sinus")
    beat, leads, typical = recorded.beat, recorded.model.coarse_leads, problem.prior.typical(fit.parameters.hypothesis)
    known = typical.changed(**{name: fit.parameters.values[name] for name in (*FITTED_BLOCKS, "geometry")})
    used = beat.leads[~beat.withheld]
    channels = body_channels(leads.mixing[0][:, used], BODY_CHANNELS)[0]
    both_mv = beat.used_mv, modelled_mv(recorded, problem, known)[:, ~beat.withheld]
    true, modelled = (samples_of_recording(beat, own @ channels) for own in both_mv)
    seen = multipole_signals(problem.prior.heart, leads.potentials @ leads.mixing[0][:, used] @ channels)
    return (true - modelled) @ np.linalg.solve(seen.T @ seen + RIDGE * np.eye(seen.shape[1]), seen.T)


def summary(errors):
    log_sizes = np.log([rms(own) for own in errors])
    shapes = np.array(errors) / np.exp(log_sizes)[:, None, None]
    departures = shapes - shapes.mean(axis=0)
    in_time = np.einsum("bsm,btm->st", departures, departures) / departures[:, 0].size
    in_space = np.einsum("bsm,bsn->mn", departures, departures)
    in_space = in_space / np.diag(in_space).mean() + LEAST_VARIANCE * np.eye(len(in_space))
    return {
        "mean": shapes.mean(axis=0).round(2).tolist(),
        "root_in_time": np.linalg.cholesky(in_time).round(3).tolist(),
        "root_in_space": np.linalg.cholesky(in_space).round(3).tolist(),
        "log_size": round(log_sizes.mean(), 2),
        "log_size_sd": round(log_sizes.std(), 2),
    }
