"""What an estimator may ask of a processor, and the CPU's answers. `gpu.Gpu` gives the same ones on a GPU."""

from typing import Any

import numpy as np
from scipy import linalg

from tepi.arrays import Array
from tepi.errors import EstimationError
from tepi.parallel import reaction_diffusion, sigma_points, whole_beat


class Device:
    name = "cpu"
    xp: Any = np
    """The module of the arrays that live here."""

    def put(self, values: Any, dtype: Any = None) -> Array:
        return np.ascontiguousarray(values, dtype)

    def get(self, values: Array) -> Array:
        return values

    def cholesky_lower(self, symmetric: Array) -> Array:
        """The factor of a C-ordered matrix that is given by its lower triangle. The matrix may be overwritten."""
        potrf = linalg.get_lapack_funcs("potrf", (symmetric,))
        factor, failed = potrf(symmetric.T, lower=False, overwrite_a=True)
        if failed:
            raise EstimationError("a covariance is no longer positive definite")
        return factor.T

    def add_outer_products(self, target: Array, columns: Array, weight: float, keep: float = 1.0) -> None:
        """target ← keep · target + weight · columns columnsᵀ, at least in the lower triangle."""
        linalg.get_blas_funcs("syrk", (columns,))(weight, columns.T, keep, target.T, trans=True, overwrite_c=True)

    def symmetric_product(self, rows: Array, symmetric: Array) -> Array:
        """rows · symmetric, for a matrix that `add_outer_products` made."""
        return linalg.get_blas_funcs("symm", (symmetric,))(1.0, symmetric.T, rows.T).T

    def solve_lower(self, factor: Array, right: Array) -> Array:
        """factor⁻¹ · right."""
        return linalg.get_blas_funcs("trsm", (factor,))(1.0, factor.T, np.ascontiguousarray(right).T, side=True).T

    def eigenvectors(self, symmetric: Array) -> Array:
        """As columns, by rising eigenvalue."""
        return linalg.eigh(symmetric, driver="evd", check_finite=False)[1]

    # Each kernel's own docstring says what it does.
    scale_lower: Any = staticmethod(sigma_points.scale_lower)
    fill_sigma_points: Any = staticmethod(sigma_points.fill_sigma_points)
    subtract_last_member: Any = staticmethod(sigma_points.subtract_last_member)
    advance_potentials: Any = staticmethod(reaction_diffusion.advance_potentials)
    simulate_beats: Any = staticmethod(whole_beat.simulate_beats)


CPU = Device()
