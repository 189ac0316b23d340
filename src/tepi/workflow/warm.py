"""What the process that jobs are forked from loads. Nothing else imports this."""

import signal

import numpy as np

import tepi.pipeline
import tepi.workflow.job  # noqa: F401
from tepi.eikonal.kernels import bin_of

# Numba sets itself up at the first call of any kernel.
bin_of(0.0, np.ones((2, 2), np.float32), 0, 2)
# Slurm signals every process of a job. This one must live to say how the others ended.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
