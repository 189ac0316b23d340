"""The leads of a recording, and which of them remain as the checks take some away."""

from dataclasses import dataclass

import numpy as np

from tepi.arrays import Array
from tepi.errors import InputError, some
from tepi.signals.channels import Matching

FEWEST_LEADS = 6


@dataclass(frozen=True)
class Electrodes:
    names: list[str]
    positions_mm: Array
    on_heart: Array


class Leads:
    """Withheld leads are prepared like the others, but never judge them."""

    def __init__(self, matching: Matching, electrodes: Electrodes, withheld_share: float, seed: int) -> None:
        self.electrodes, self.sources, self.left_out = electrodes, matching.sources, dict(matching.left_out)
        rows = np.array(list(matching.sources), int)
        # An order by place keeps the result from depending on the table's.
        self.rows = rows[np.lexsort(electrodes.positions_mm[rows].T)]
        self.withheld = np.zeros(len(rows), bool)
        count = max(min(round(withheld_share * len(rows)), len(rows) - FEWEST_LEADS), 0)
        self.withheld[np.random.default_rng(seed).choice(len(rows), count, replace=False)] = True
        self.beat_mv = np.empty((0, len(rows)))
        """This is samples × leads, once a beat has been taken."""

    @property
    def names(self) -> list[str]:
        return [self.electrodes.names[row] for row in self.rows]

    @property
    def positions_mm(self) -> Array:
        return self.electrodes.positions_mm[self.rows]

    @property
    def on_heart(self) -> Array:
        return self.electrodes.on_heart[self.rows]

    @property
    def sensing(self) -> Array:
        """Mark the leads that time the beat: the body's if there are enough, since they see all of it."""
        on_body = ~self.withheld & ~self.on_heart
        return on_body if on_body.sum() >= FEWEST_LEADS else ~self.withheld

    def trusted(self, on_heart: bool) -> Array:
        return (self.on_heart == on_heart) & ~self.withheld

    def drop(self, bad: Array, why: str) -> None:
        self.left_out |= {self.electrodes.names[row]: why for row in self.rows[bad]}
        self.beat_mv, self.rows, self.withheld = self.beat_mv[:, ~bad], self.rows[~bad], self.withheld[~bad]
        count = np.sum(~self.withheld)
        if count < FEWEST_LEADS:
            message = f"too few good leads remain: {count}, and at least {FEWEST_LEADS} are needed."
            if self.left_out:
                message += f" Left out: {some(f'{name} ({reason})' for name, reason in self.left_out.items())}."
            raise InputError(message)
