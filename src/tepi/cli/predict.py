"""`tepi predict`, `tepi resynchronise` and `tepi pacemap`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tepi.errors import InputError
from tepi.formats.ownership import kind_of, require_replaceable
from tepi.results import folder as names

if TYPE_CHECKING:
    from tepi.prediction.paced_heart import PacedHeart
    from tepi.results.result import Result


def predict(options: argparse.Namespace) -> int:
    """Pace a result's fitted heart from one site or several, and give the beat's activation and signals."""
    from tepi.prediction.beat import predicted_beat

    heart = _heart(options)
    return _write(options.out, predicted_beat(heart, heart.checked_sites(options.pace)))


def resynchronise(options: argparse.Namespace) -> int:
    """Map which LV site would give a result's fitted heart the shortest biventricular beat."""
    from tepi.prediction.site_maps import resynchronisation_map

    return _write(options.out, resynchronisation_map(_heart(options), options.pace))


def pacemap(options: argparse.Namespace) -> int:
    """Rank the sites of a result's fitted heart by how well pacing there matches a recorded beat."""
    from tepi.prediction.site_maps import pace_map
    from tepi.results.files import read_result

    return _write(options.out, pace_map(_heart(options), read_result(options.beat)))


def _heart(options: argparse.Namespace) -> "PacedHeart":
    from tepi.prediction.paced_heart import PacedHeart
    from tepi.results.files import read_attributes, read_result

    outputs = names.POSTERIOR, names.POINT_CLOUD, names.REPORT, names.SITES, *names.SUBJECT_FIGURES.values()
    require_replaceable(*(options.out / name for name in outputs))
    is_estimate = kind_of(options.out / names.POSTERIOR) and not read_attributes(options.out).get("predicted")
    if is_estimate or any(kind_of(options.out / name) for name in (names.COHORT, names.SWEEP, names.SUMMARY)):
        raise InputError(f"{options.out} holds estimates, which a prediction would replace. Choose another --out.")
    return PacedHeart(read_result(options.result))


def _write(folder: Path, result: "Result") -> int:
    from tepi.formats.ownership import remove_if_ours
    from tepi.prediction.beat import NOT_CLINICAL
    from tepi.report.sites import ranked_sites
    from tepi.report.subject_page import measures_in_words, write_subject_page
    from tepi.results.files import write_point_cloud, write_result, write_table

    names.remove_exports(folder)
    remove_if_ours(folder / names.SITES, "table")
    write_result(folder / names.POSTERIOR, result)
    write_point_cloud(folder / names.POINT_CLOUD, result)
    if rows := ranked_sites(result):
        write_table(folder / names.SITES, list(rows[0]), rows)
        print("Best site: {place}, at {x_mm:.0f} {y_mm:.0f} {z_mm:.0f}".format(**rows[0]))
    for label, words in measures_in_words(result).items():
        print(f"{label}: {words}")
    print(NOT_CLINICAL, f"Report: {write_subject_page(folder, result)}", sep="\n")
    return 0
