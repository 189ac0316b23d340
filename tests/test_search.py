from types import SimpleNamespace

import numpy as np
import pytest

from tepi.eikonal.search import _best_scarred


@pytest.mark.parametrize(
    "shares, kept",
    [([0.02, 0.03, 0.04, 0.1, 0.2], [0.02, 0.1]), ([0.1, 0.03, 0.2], [0.1, 0.03]), ([0.02, 0.03, 0.04], [0.02, 0.03])],
)
def test_small_scars_cannot_crowd_out_a_sizeable_one(shares, kept):
    problem = SimpleNamespace(model=SimpleNamespace(scar_shares=np.atleast_1d))
    fits = [SimpleNamespace(parameters=share, evidence_cost=rank, scar_count=1) for rank, share in enumerate(shares)]
    assert [fit.parameters for fit in _best_scarred(problem, fits[::-1], 2)] == kept
