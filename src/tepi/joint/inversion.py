"""Unscented Kalman inversion: from a standard normal prior to the values that leave standard normal residuals.

Each of N iterations takes in the whole recording with N times its noise, which for a linear model is exact. The sigma
points are drawn afresh each time, so that a nonlinear model is averaged over what is still in doubt.
"""

from collections.abc import Callable

import numpy as np

from tepi.arrays import Array
from tepi.filtering.unscented import unscented_update
from tepi.parallel.backend import Backend
from tepi.progress import progress

# At this distance, in standard deviations, sigma points match a Gaussian's fourth moment.
SPREAD = 3**0.5


def invert(
    residuals_of: Callable[[Array], Array], normal: Array, iterations: int, backend: Backend
) -> tuple[Array, Array]:
    """Return the posterior's mean, and a draw for each column of `normal`, which is values × draws.

    `residuals_of` turns values × members into residuals × members, on the host.
    """
    device, xp, checkpoints, count = backend.device, backend.device.xp, backend.checkpoints, len(normal)
    mean, covariance = xp.zeros(count), backend.covariance(count, 1.0, np.float64)
    stage = checkpoints.next_stage()
    done, saved = checkpoints.latest(stage, backend.communicator)
    if saved:
        mean, covariance.held = device.put(saved[0]), saved[1]

    def on_device(members: Array) -> Array:
        return device.put(residuals_of(device.get(members)), float)

    def snapshot() -> list[Array]:
        return [device.get(mean), covariance.held]

    wanted = xp.zeros(len(residuals_of(np.zeros((count, 1)))))
    noise = iterations * xp.eye(len(wanted))
    for iteration in progress(range(done, iterations), "imaging the tissue"):
        mean += unscented_update(backend, mean, covariance, on_device, wanted, noise, SPREAD)
        checkpoints.reached(stage, backend.communicator, iteration + 1, snapshot, last=iteration + 1 == iterations)
    deviations = xp.zeros(normal.shape)
    for columns, root in covariance.root_columns():
        deviations += root @ device.put(normal[columns])
    return device.get(mean), device.get(mean[:, None] + backend.summed(deviations))
