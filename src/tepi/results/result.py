"""One recording's result, as the API, the reports and the tables all see it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tepi.arrays import Array
from tepi.errors import did_you_mean
from tepi.posterior import ScarStatus
from tepi.results import older

CLOCK_DATASETS = (
    *("time_ms", "activation_ms", "prior_activation_ms", "repolarisation_ms", "draws/activation_ms"),
    *("cycle_activation_ms", "reference/measured_ms", "reference/found_ms", "model/t_peak_ms"),
)
CLOCK_ATTRIBUTES = "qrs_onset_ms", "qrs_end_ms", "t_end_ms"


@dataclass(frozen=True, repr=False, eq=False)
class Result(Mapping[str, Any]):
    """The contents of posterior.h5, under the names that docs/outputs.md gives.

    Indexing looks in both dictionaries, and gives what was stored. The properties decode it, give the same answer for
    every released format, and hold no identifier but the subject's name.

    Attributes:
        datasets: The arrays, by their paths in the file.
        attributes: The single values.
    """

    datasets: dict[str, Array]
    attributes: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        if name in self.datasets:
            return self.datasets[name]
        if name in self.attributes:
            return self.attributes[name]
        raise KeyError(f"The result has no '{name}'.{did_you_mean(str(name), self)}")

    def __contains__(self, name: object) -> bool:
        return name in self.datasets or name in self.attributes

    def __iter__(self) -> Iterator[str]:
        return iter(self.attributes | self.datasets)

    def __len__(self) -> int:
        return len(self.attributes | self.datasets)

    def __repr__(self) -> str:
        return f"<Result of {self.subject} by {self['estimator']}: scar {self.scar_status}>"

    @property
    def subject(self) -> str:
        return self["subject"]

    @property
    def scar_status(self) -> ScarStatus:
        return self["scar_status"]

    @property
    def step_ms(self) -> float:
        return float(self["time_ms"][1] - self["time_ms"][0])

    @property
    def is_decided(self) -> bool:
        """Whether there is a verdict on scar. An undetermined scar is never drawn, counted or compared."""
        return self.scar_status != "undetermined"

    @property
    def has_segments(self) -> bool:
        """Whether the heart's orientation is known, and with it the AHA segments."""
        return bool(self["segment"].any())

    @property
    def has_draws(self) -> bool:
        """Whether there are joint posterior draws. Without them, `scar_probability` is only a score."""
        return "draws/scar" in self

    @property
    def follows_generic_beat(self) -> bool:
        """Whether the maps come from filtering around a generic beat, and not from a fitted one."""
        return "cycle_activation_ms" in self or older.is_filtered_without_cycles(self)

    def from_qrs_onset(self) -> "Result":
        """Return the same result with its times counted from the QRS onset, as tables and figures give them."""
        onset_ms = self["qrs_onset_ms"]
        datasets = {name: self[name] - onset_ms for name in CLOCK_DATASETS if name in self}
        attributes = {name: self[name] - onset_ms for name in CLOCK_ATTRIBUTES if name in self}
        if "window_start_ms" in self:
            attributes["window_start_ms"] = self["window_start_ms"] + onset_ms
        return type(self)(self.datasets | datasets, self.attributes | attributes)

    @property
    def frame(self) -> tuple[Array, Array]:
        """The apex in mm, and the axes that point to the septum, anterior, and from apex to base."""
        if "heart/axes" in self:
            return self["heart/apex_mm"], self["heart/axes"]
        return older.frame_from_surface(self)

    @property
    def settings(self) -> dict[str, Any]:
        return json.loads(self["settings"])

    @property
    def sheet_row(self) -> dict[str, Any]:
        return self._shareable("sheet_row", {})

    @property
    def notes(self) -> list[str]:
        return self._shareable("notes", [])

    @property
    def left_out_leads(self) -> dict[str, str]:
        return self._shareable("left_out_leads", {})

    def _shareable(self, name: str, if_absent: Any) -> Any:
        attributes = older.without_identifiers(self.attributes)
        return json.loads(attributes[name]) if name in attributes else if_absent
