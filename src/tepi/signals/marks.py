"""What the sheet says of a recording's leads and times."""

from dataclasses import dataclass, field

from tepi.errors import InputError

SHORTEST_MS, LONGEST_MS, SHORTEST_QT_MS, LONGEST_QT_MS = 40.0, 2000.0, 100.0, 900.0


@dataclass(frozen=True)
class Marks:
    """These are the sheet's columns of the same names. Times are on the recording's clock."""

    bad_leads: list[str] = field(default_factory=list)
    qrs_onset_ms: float | None = None
    end_ms: float | None = None
    beat_at_ms: float | None = None
    skip_checks: list[str] = field(default_factory=list)
    t_end_ms: float | None = None

    def require_possible(self, first_ms: float, last_ms: float) -> None:
        """Refuse times that lie outside the recording, or contradict each other."""
        for column in ("qrs_onset_ms", "beat_at_ms", "t_end_ms", "end_ms"):
            time_ms = getattr(self, column)
            if time_ms is None:
                continue
            if not first_ms <= time_ms <= last_ms:
                raise InputError(
                    f"{column} is {time_ms:g}, but the recording runs from {first_ms:g} to {last_ms:g} ms. "
                    "Give it in ms, on the recording's clock."
                )
            if self.end_ms is not None and time_ms > self.end_ms:
                raise InputError(f"{column} is {time_ms:g}, which is after end_ms, {self.end_ms:g}. Correct one.")
        end_ms = last_ms if self.end_ms is None else self.end_ms
        if self.qrs_onset_ms is None:
            if self.end_ms is not None and end_ms - first_ms < SHORTEST_MS:
                raise InputError(f"end_ms is {end_ms:g}, which leaves no beat in the recording. Correct it.")
            return
        if self.beat_at_ms is not None:
            raise InputError(
                "qrs_onset_ms takes one beat, and beat_at_ms averages all of one shape. Empty one of the two."
            )
        if end_ms - self.qrs_onset_ms < SHORTEST_MS:
            raise InputError(
                f"qrs_onset_ms is {self.qrs_onset_ms:g}, which leaves no beat before the end at {end_ms:g} ms. "
                "Correct it."
            )
        if self.t_end_ms is not None:
            self.require_possible_qt(self.t_end_ms - self.qrs_onset_ms)

    def require_possible_qt(self, qt_ms: float) -> None:
        if not SHORTEST_QT_MS <= qt_ms <= LONGEST_QT_MS:
            raise InputError(
                f"t_end_ms is {self.t_end_ms:g}, which is not {SHORTEST_QT_MS:g} to {LONGEST_QT_MS:g} ms after the "
                "onset of a beat that is taken. Give the end of that beat's T wave, on the recording's clock."
            )
