"""Run by mpiexec from test_ranks.py: the filters on a block of tissue, and an inversion, against one rank's."""

import numpy as np
from mpi4py import MPI

from tepi.gpu_check import filter_block
from tepi.joint.inversion import invert
from tepi.parallel import cholesky, distributed
from tepi.parallel.backend import Backend
from tepi.parallel.ranks import Communicator

# Several panels, and rows that do not divide evenly.
POINTS, cholesky.PANEL_COLUMNS, distributed.UPDATE_COLUMNS = 211, 32, 80
backend = Backend(communicator=Communicator(MPI.COMM_WORLD))
for estimator in ("ukf", "rrsr", "dual"):
    alone, shared = (filter_block(own, estimator, "float64", POINTS, 20) for own in (Backend(), backend))
    assert alone.mean.max() > 0.9
    np.testing.assert_allclose([shared.mean, shared.sd], [alone.mean, alone.sd], rtol=0, atol=1e-8)
rng = np.random.default_rng(0)
matrix, recorded, normal = rng.normal(0, 0.2, (40, POINTS)), rng.normal(size=(40, 1)), rng.normal(size=(POINTS, 3))
alone, shared = (invert(lambda x: recorded - np.tanh(matrix @ x), normal, 3, own)[1] for own in (Backend(), backend))
np.testing.assert_allclose(shared, alone, rtol=0, atol=1e-8)
assert len(backend.covariance(POINTS, 1.0, np.float64).held) <= -(-POINTS // backend.communicator.size)
