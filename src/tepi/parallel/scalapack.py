"""The largest matrix that ScaLAPACK can take on a number of ranks.

Up to version 2.2.1, it counts the bytes of a rank's share in 32 bits when it redistributes a matrix, and aborts at
2 GiB. It cannot be asked for its version, so the limit holds for all of them.
"""

import itertools
import math

from tepi.errors import InputError

LARGEST_SHARE_BYTES = 2**31 - 1
# Rows and columns are dealt out in blocks of 64, so a rank may get one more block of each.
SPARE_ROWS = 128


def require_enough_ranks(points: int, ranks: int) -> None:
    """Refuse a covariance of points × points that would overflow. A single rank does not use ScaLAPACK."""
    if ranks > 1 and not _fits(points, ranks):
        enough = next(more for more in itertools.count(ranks) if _fits(points, more))
        raise InputError(
            f"A full covariance of {points:,} points is too large for {ranks} ranks: ScaLAPACK can hand a rank at most "
            f"2 GiB. Give --ranks {enough} or more, lower --points, or use a reduced rank."
        )


def _fits(points: int, ranks: int) -> bool:
    return 8 * points * (math.ceil(points / ranks) + SPARE_ROWS) <= LARGEST_SHARE_BYTES
