"""The dynamics of the potential's deviation from a personalised beat."""

from tepi.arrays import Array
from tepi.parallel.device import Device


class Relaxation:
    """A deviation fades towards the personalised beat, and cannot take the potential out of its range."""

    def __init__(self, beat: Array, keep: Array, device: Device) -> None:
        """`beat` is time × points, and `keep` is the share of a deviation that is left after each step."""
        self._beat = device.put(beat)
        self._keep = keep.tolist()
        self._xp = device.xp
        self.recovery = device.xp.zeros(1)

    def advance(self, members: Array, step: int) -> Array:
        ahead = self._beat[step, :, None]
        members[...] = self._xp.clip(self._keep[step] * members, -0.1 - ahead, 1.1 - ahead)
        return members

    def commit(self, potential: Array) -> None:
        pass
