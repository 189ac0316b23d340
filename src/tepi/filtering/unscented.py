"""The update of a full covariance from signals that are not linear in the state."""

from collections.abc import Callable

from tepi.arrays import Array
from tepi.filtering.sigma_points import fill_sigma_points
from tepi.parallel.backend import Backend
from tepi.parallel.covariance import Covariance


def unscented_update(
    backend: Backend,
    mean: Array,
    covariance: Covariance,
    signals_of: Callable[[Array], Array],
    observed: Array,
    noise: Array,
    spread: float,
) -> Array:
    """Narrow the covariance in place, by the signals' slopes along its root's columns. Return the change of the mean.

    `signals_of` turns values × members into signals × members. Each rank calls it for its own sigma points.
    """
    device, xp = backend.device, backend.device.xp
    cross = xp.zeros((len(observed), len(mean)), mean.dtype)
    foreseen = xp.zeros_like(noise)
    centre = observed
    for _, root in covariance.root_columns():
        rank = root.shape[1]
        members = xp.empty((len(root), 2 * rank + 1), root.dtype)
        fill_sigma_points(device, members, mean, root, spread)
        signals = signals_of(members)
        slopes = (signals[:, :rank] - signals[:, rank:-1]) / (2 * spread)
        centre = signals[:, -1]
        cross += slopes @ root.T
        device.add_outer_products(foreseen, slopes, 1.0)
    root = device.cholesky_lower(backend.summed(foreseen) + noise)
    return covariance.condition(backend.summed(cross), root, observed - centre)
