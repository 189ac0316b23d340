"""Progress of long steps, as whole lines: jobs that run side by side share the terminal."""

import logging
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 10


def progress(items: Collection[T], doing: str) -> Iterator[T]:
    started = said = time.monotonic()
    # Only the log takes this line: it shows where a job was when it died.
    logging.getLogger("tepi").debug("%s", doing)
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - said > SECONDS_BETWEEN_LINES:
            said = now
            left_s = (now - started) * (len(items) / done - 1)
            logging.getLogger("tepi").info("%s %.0f%%, about %.0f s left", doing, 100 * done / len(items), left_s)
