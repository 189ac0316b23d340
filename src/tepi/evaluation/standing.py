"""Where one subject stands in a run, which is all that the tables need to know of the workflow."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tepi.results.files import read_summary
from tepi.results.result import Result

if TYPE_CHECKING:
    from tepi.inputs.sheet import Subject


@dataclass(frozen=True)
class Standing:
    subject: "Subject"
    status: str
    """One of done, failed, unfinished, diverged, or outdated: made with other settings or inputs."""
    reason: str = ""
    result: Path | None = None
    """Its posterior.h5, or in a sweep its summary.h5."""
    cell: str = ""

    def summary(self) -> Result | None:
        """Read the light parts of the result. Only one that is done may be pooled with others."""
        return read_summary(self.result) if self.status == "done" and self.result else None
