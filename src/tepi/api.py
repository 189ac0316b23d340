"""TEPI from Python, in this process and without Snakemake. docs/python.md has examples."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from tepi import pipeline as stages
from tepi.arrays import Array
from tepi.errors import InputError, TepiError, did_you_mean, some
from tepi.inputs.sheet import Subject, choose, read_sheet
from tepi.parallel.backend import Backend
from tepi.parallel.device import CPU
from tepi.parallel.gpu import open_gpu
from tepi.report.subject_page import figures_for, write_subject_page
from tepi.results.files import Stored, read_result, write_posterior
from tepi.settings import resolve_settings

__all__ = ["InputError", "Result", "TepiError", "load_subject", "open_result", "reconstruct"]


@dataclass(frozen=True, repr=False)
class Result:
    """The contents of posterior.h5, under the names that docs/outputs.md gives."""

    datasets: dict[str, Array]
    attributes: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        if name not in (everything := self._stored):
            raise KeyError(f"The result has no '{name}'.{did_you_mean(name, everything)}")
        return everything[name]

    def __repr__(self) -> str:
        return f"<Result of {self['subject']} by {self['estimator']}: scar {self['scar_status']}>"

    def plot(self, figure: str = "bulls-eye") -> Figure:
        """One of the report's figures, by its file's name."""
        if figure not in (figures := figures_for(self._stored)):
            raise InputError(f"There is no figure '{figure}'. This result has {some(figures, len(figures))}.")
        return figures[figure]()

    def save(self, path: str | Path) -> None:
        write_posterior(Path(path), self.datasets, self.attributes)

    def write_report(self, folder: str | Path) -> Path:
        """Writes report.html and figures/ in the folder, and returns the page's path."""
        return write_subject_page(Path(folder), self._stored)

    @property
    def _stored(self) -> Stored:
        return self.attributes | self.datasets


def load_subject(sheet: str | Path, name: str) -> Subject:
    return choose(read_sheet(Path(sheet)), [name], Path(sheet))[0]


def reconstruct(subject: Subject, settings: Mapping[str, Any] | None = None, *, gpu: bool = False) -> Result:
    """`settings` are changes from the defaults, such as {"estimator": "rrsr", "filter.rank": 96}."""
    chosen, backend = resolve_settings(dict(settings or {})), Backend(open_gpu() if gpu else CPU)
    beat, heart = stages.signals(subject, chosen), stages.anatomy(subject, chosen)
    field = stages.transfer(subject, chosen, heart)
    shared = stages.model(subject, chosen, heart, field)
    posterior = stages.estimate(chosen, heart, field, beat, shared, backend)
    return Result(*stages.findings(subject, chosen, heart, field, beat, posterior))


def open_result(path: str | Path) -> Result:
    """A posterior.h5, or the subject's folder that holds it."""
    return Result(*read_result(Path(path)))
