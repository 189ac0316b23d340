"""What a full-rank estimator does to its covariance P, and how one device does it."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from tepi.arrays import Array
from tepi.parallel.device import Device


class Covariance(Protocol):
    """Arguments and results are on the device, and the same on every rank unless said otherwise."""

    held: Array
    """This rank's part, on the host, for checkpoints."""

    def diagonal(self) -> Array: ...

    def add_diagonal(self, values: Array | float) -> None: ...

    def add_outer_products(self, columns: Array, weight: float) -> None: ...

    def scale(self, factors: Array, floor: float) -> None:
        """Set P ← diag(factors) P diag(factors) + floor."""

    def times(self, rows: Array) -> Array:
        """Return rows · P."""

    def condition(self, cross: Array, root: Array, innovation: Array) -> Array:
        """Take in a measurement, and return the change of the mean.

        `cross` is its covariance with the state, and `root` that of the innovation's covariance. With
        W = crossᵀ root⁻ᵀ, the gain is W root⁻¹ and P loses W Wᵀ.
        """

    def root_columns(self) -> Iterator[tuple[slice, Array]]:
        """Yield this rank's share of the columns of P's Cholesky factor in panels, each with its place."""

    def rebuild(self, deviations_of: Callable[[Array], Array], weight: float) -> None:
        """Set P ← weight · Σ D Dᵀ, where each rank makes a D from each of its panels of root columns."""


class LocalCovariance:
    def __init__(self, device: Device, count: int, variance: float, dtype: Any) -> None:
        self._device = device
        self._matrix = device.xp.diag(device.xp.full(count, variance, dtype))

    @property
    def held(self) -> Array:
        return self._device.get(self._matrix)

    @held.setter
    def held(self, values: Array) -> None:
        self._matrix = self._device.put(values)

    def diagonal(self) -> Array:
        return self._matrix.diagonal().copy()

    def add_diagonal(self, values: Array | float) -> None:
        self._matrix.reshape(-1)[:: len(self._matrix) + 1] += values

    def add_outer_products(self, columns: Array, weight: float) -> None:
        self._device.add_outer_products(self._matrix, columns, weight)

    def scale(self, factors: Array, floor: float) -> None:
        self._device.scale_lower(self._matrix, factors, floor)

    def times(self, rows: Array) -> Array:
        return self._device.symmetric_product(rows, self._matrix)

    def condition(self, cross: Array, root: Array, innovation: Array) -> Array:
        device = self._device
        whitened = device.xp.ascontiguousarray(device.solve_lower(root, cross).T)
        self.add_outer_products(whitened, -1.0)
        return whitened @ device.solve_lower(root, innovation[:, None])[:, 0]

    def root_columns(self) -> Iterator[tuple[slice, Array]]:
        yield slice(0, len(self._matrix)), self._device.cholesky_lower(self._matrix.copy())

    def rebuild(self, deviations_of: Callable[[Array], Array], weight: float) -> None:
        deviations = deviations_of(self._device.cholesky_lower(self._matrix))
        self._device.add_outer_products(self._matrix, deviations, weight, keep=0)
