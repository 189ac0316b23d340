"""Independent tasks, side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from tepi.progress import progress

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_tasks(
    work: Callable[[Task, np.random.Generator], Result], tasks: Sequence[Task], rng: np.random.Generator, doing: str
) -> list[Result]:
    """Random draws belong to the task, so results do not depend on how many workers there are."""
    # An OpenMP BLAS keeps its limit for each thread apart, so every worker sets its own.
    with (
        threadpool_limits(1),
        ThreadPoolExecutor(numba.get_num_threads(), initializer=threadpool_limits, initargs=(1,)) as pool,
    ):
        pending = [pool.submit(work, task, own) for task, own in zip(tasks, rng.spawn(len(tasks)))]
        return [future.result() for future in progress(pending, doing)]
