"""What an estimator may ask of a processor, and the CPU's answers. `gpu.Gpu` gives the same ones on a GPU."""

from typing import Any

import numpy as np
from numba import prange
from scipy import linalg

from tepi.arrays import Array
from tepi.errors import EstimationError
from tepi.parallel.jit import threaded


class Device:
    name = "cpu"
    xp: Any = np
    """The module of the arrays that live here."""

    def put(self, values: Any, dtype: Any = None) -> Array:
        return np.ascontiguousarray(values, dtype)

    def get(self, values: Array) -> Array:
        return values

    def enter_thread(self) -> None:
        """Every thread that is to work on the device calls this first."""

    def cholesky_lower(self, symmetric: Array) -> Array:
        """Factorise a C-ordered matrix that is given by its lower triangle. The matrix may be overwritten."""
        potrf = linalg.get_lapack_funcs("potrf", (symmetric,))
        factor, failed = potrf(symmetric.T, lower=False, overwrite_a=True)
        if failed:
            raise EstimationError("a covariance is no longer positive definite")
        return factor.T

    def add_outer_products(self, target: Array, columns: Array, weight: float, keep: float = 1.0) -> None:
        """Set target ← keep · target + weight · columns columnsᵀ, at least in the lower triangle."""
        linalg.get_blas_funcs("syrk", (columns,))(weight, columns.T, keep, target.T, trans=True, overwrite_c=True)

    def symmetric_product(self, rows: Array, symmetric: Array) -> Array:
        """Return rows · symmetric, for a matrix that `add_outer_products` made."""
        return linalg.get_blas_funcs("symm", (symmetric,))(1.0, symmetric.T, rows.T).T

    def solve_lower(self, factor: Array, right: Array) -> Array:
        """Return factor⁻¹ · right."""
        return linalg.get_blas_funcs("trsm", (factor,))(1.0, factor.T, np.ascontiguousarray(right).T, side=True).T

    def invert_lower(self, factor: Array) -> Array:
        return linalg.get_lapack_funcs("trtri", (factor,))(factor.T)[0].T

    def solve_factored(self, factor: Array, right: Array) -> Array:
        """Return (factor factorᵀ)⁻¹ · right, for a vector."""
        trsv = linalg.get_blas_funcs("trsv", (factor,))
        return trsv(factor.T, trsv(factor.T, right, trans=True))

    def eigenvectors(self, symmetric: Array) -> Array:
        """Return the eigenvectors as columns, by rising eigenvalue."""
        return linalg.eigh(symmetric, driver="evd", check_finite=False)[1]

    def scale_lower(self, symmetric: Array, scale: Array, floor: float) -> None:
        """Set symmetric ← diag(scale) · symmetric · diag(scale) + floor, at least in the lower triangle."""
        _scale_lower(symmetric, scale, floor)


@threaded
def _scale_lower(symmetric: Array, scale: Array, floor: float) -> None:
    for turn in prange(len(scale)):
        # Long and short rows alternate, so that every thread has the same work.
        point = turn // 2 if turn % 2 == 0 else len(scale) - 1 - turn // 2
        row = symmetric[point]
        own = scale[point]
        least = symmetric.dtype.type(floor)
        for other in range(point + 1):
            row[other] = row[other] * own * scale[other] + least


CPU = Device()
