"""TEPI from Python, in this process and without Snakemake. docs/python.md has examples."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from tepi import pipeline
from tepi.errors import InputError, TepiError, some
from tepi.inputs.sheet import Subject, choose, read_sheet
from tepi.parallel.backend import Backend
from tepi.parallel.device import CPU
from tepi.parallel.gpu import open_gpu
from tepi.prediction.beat import predicted_beat
from tepi.prediction.paced_heart import PacedHeart
from tepi.prediction.site_maps import pace_map, resynchronisation_map
from tepi.report.subject_page import figures_for, write_subject_page
from tepi.results.files import read_result, write_result
from tepi.results.result import Result as StoredResult
from tepi.settings import resolve_settings

__all__ = ["InputError", "Result", "TepiError", "load_subject", "open_result", "reconstruct"]


class Result(StoredResult):
    """The contents of posterior.h5, under the names that docs/outputs.md gives.

    `result[name]` looks among both the datasets and the attributes.

    Args:
        datasets: The arrays, by their paths in the file.
        attributes: The single values.
    """

    def plot(self, figure: str = "bulls-eye") -> Figure:
        """Draw one of the report's figures.

        Args:
            figure: `bulls-eye`, `slices`, `signals`, `action-potentials`, `geometry` or `references`.

        Raises:
            InputError: This result cannot have that figure.
        """
        figures = figures_for(self)
        if figure not in figures:
            raise InputError(f"There is no figure '{figure}'. This result has {some(figures, len(figures))}.")
        return figures[figure]()

    def predict(self, *sites: Sequence[float]) -> "Result":
        """Pace the fitted heart, and return that beat. It is a prediction, and not for clinical use.

        Args:
            sites: Each is x, y and z in mm, in the frame of `points_mm`, and perhaps a delay in ms.

        Raises:
            InputError: A site lies off the wall, or the result holds no fitted heart.
        """
        heart = PacedHeart(self)
        return _public(predicted_beat(heart, heart.checked_sites([list(site) for site in sites])))

    def resynchronise(self, *other_sites: Sequence[float]) -> "Result":
        """Rank LV sites by total activation time, and return the best one's beat with the map of them all.

        Args:
            other_sites: Paced with each LV site, as for `predict`. By default, the RV's apex.
        """
        return _public(resynchronisation_map(PacedHeart(self), [list(site) for site in other_sites]))

    def pace_map(self, beat: "Result") -> "Result":
        """Rank sites by their match to a recorded beat, and return the best one's beat with the map of them all.

        Args:
            beat: The result of an ectopic or paced beat on the same leads.
        """
        return _public(pace_map(PacedHeart(self), beat))

    def save(self, path: str | Path) -> None:
        """Write the result as HDF5, without the paths and sheet's columns that earlier versions stored.

        Args:
            path: The file to write.

        Raises:
            InputError: Something that TEPI did not write is in the way.
        """
        write_result(Path(path), self)

    def write_report(self, folder: str | Path) -> Path:
        """Write report.html and figures/, and return the page's path.

        Args:
            folder: Where they go. It is made if need be.

        Raises:
            InputError: Something that TEPI did not write is in the way.
        """
        return write_subject_page(Path(folder), self)


def load_subject(sheet: str | Path, name: str) -> Subject:
    """Read one row of a sheet, for `reconstruct`.

    Args:
        sheet: The table of subjects that docs/inputs.md describes.
        name: The row's `subject`.

    Raises:
        InputError: The sheet cannot be used, or has no such subject.
    """
    return choose(read_sheet(Path(sheet)), [name], Path(sheet))[0]


def reconstruct(subject: Subject, settings: Mapping[str, Any] | None = None, *, gpu: bool = False) -> Result:
    """Estimate one subject's action potentials and scar.

    Args:
        subject: A row from `load_subject`.
        settings: Changes from the defaults, with dotted or nested names, such as {"filter.rank": 96}.
        gpu: Whether to run the estimator on the GPU.

    Raises:
        InputError: A file or setting cannot be used.
        TepiError: The estimator failed.
    """
    backend = Backend(open_gpu() if gpu else CPU)
    return _public(pipeline.reconstruct(subject, resolve_settings(dict(settings or {})), backend))


def open_result(path: str | Path) -> Result:
    """Read a result of any released version, whole and just as it was stored.

    Args:
        path: A posterior.h5, or the subject's folder that holds it.

    Raises:
        InputError: It is no result, or is from a newer version.
    """
    return _public(read_result(Path(path)))


def _public(stored: StoredResult) -> Result:
    return Result(stored.datasets, stored.attributes)
