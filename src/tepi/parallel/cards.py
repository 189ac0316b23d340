"""Which of a machine's GPUs a process takes.

Each card has numbered seats, which are lock files. A process takes the lowest free seat of any card, so jobs that run
side by side spread evenly. The system frees a seat when its process ends, however it ends.
"""

import fcntl
import itertools
import os
import socket
import tempfile
from pathlib import Path

from tepi.parallel.ranks import Communicator

_seated_at: list[str] = []


def claim_card(addresses: list[str], communicator: Communicator) -> int:
    """Return the index of this process's card. Ranks of one job share a card only if there are too few."""
    host = socket.gethostname()
    taken: list[tuple[str, str] | None] = []
    chosen = ""
    for turn in range(communicator.size):
        if turn == communicator.rank:
            uses = {address: taken.count((host, address)) for address in addresses}
            chosen = _least_busy([address for address in addresses if uses[address] == min(uses.values())])
        taken = communicator.allgather((host, chosen) if chosen else None)
    return addresses.index(chosen)


def _least_busy(addresses: list[str]) -> str:
    for address in _seated_at:
        if address in addresses:
            return address
    folder = Path(tempfile.gettempdir()) / f"tepi-gpus-{os.getuid()}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        seats = ((address, seat) for seat in itertools.count() for address in addresses)
        chosen = next(address for address, seat in seats if _take_seat(folder / f"{address}.{seat}"))
    except OSError:
        # Where there are no locks, jobs that were started together still differ in their process numbers.
        chosen = addresses[os.getpid() % len(addresses)]
    _seated_at.append(chosen)
    return chosen


def _take_seat(path: Path) -> bool:
    """Lock the file if it is free. It then stays open until the process ends."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    return True
