"""An ECG alone: the built-in adult, and the verdict that rests on real healthy beats."""

import json

import numpy as np
import pytest
from running import table, write_sheet
from scipy import stats
from scipy.spatial.transform import Rotation

import tepi
from tepi import pipeline
from tepi.anatomy import standard_adult
from tepi.anatomy.ventricles import Frame
from tepi.eikonal import population
from tepi.eikonal.constants import CONSTANTS
from tepi.errors import InputError
from tepi.inputs.sheet import read_sheet
from tepi.parallel.backend import Backend
from tepi.settings import resolve_settings
from tepi.signals.beat import Beat
from tepi.signals.timing import Timing
from tepi.surface import Surface

WALLS = {"anterior": [1, 2, 7, 8, 12, 13, 14, 16, 17], "inferior": [3, 4, 5, 9, 10, 11, 15]}


def test_a_sheet_needs_no_heart_unless_the_row_has_something_in_its_frame(tmp_path):
    assert read_sheet(write_sheet(tmp_path / "s.tsv", [dict(subject="a", signals="a.hea")]))[0].heart == []
    with pytest.raises(InputError, match="heart is empty, but the row has electrodes"):
        read_sheet(write_sheet(tmp_path / "s.tsv", [dict(subject="a", signals="a.hea", electrodes="e.csv")]))


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 1.45])
def test_the_chest_follows_a_heart_wherever_it_lies_and_covers_it(size):
    turn, heart = Rotation.random(random_state=1).as_matrix(), standard_adult.ventricles()
    moved = Surface(size * heart.vertices_mm @ turn.T + [300, -40, 7], heart.faces)
    frame = Frame(np.zeros(3), standard_adult.heart_axes() @ turn.T, 90 * size, 7)
    torso, lungs, electrodes_mm = standard_adult.body_around(moved, frame)
    wall_mm = moved.sample(300)[0]
    assert torso.contains(wall_mm).all()
    assert not any(lung.contains(wall_mm).any() for lung in lungs)
    assert torso.distance_mm(electrodes_mm).max() < 1
    left, back, head = ((electrodes_mm - moved.mesh.center_mass) @ turn).T
    assert left[0] < 0 < left[1]
    assert head[2] < 0 < head[0]
    assert back[3:6].max() < -50


def test_the_bayes_factors_are_those_of_scipys_student_distribution(rng):
    roots, changes = rng.normal(size=(6, 20)), rng.normal(size=(3, 5, 6))
    mean, covariance, recorded = rng.normal(size=6), roots @ roots.T / 20, rng.normal(size=6)
    diseased = CONSTANTS.population.diseased_variance * covariance
    diseased += CONSTANTS.population.scar_error_variance * np.cov(changes.reshape(-1, 6).T)

    def density(centre, spread):
        freedom = CONSTANTS.population.freedom
        return stats.multivariate_t(centre, spread * (freedom - 2) / freedom, freedom).pdf(recorded)

    scarred = np.mean([density(mean + change, diseased) for change in changes.mean(axis=0)])
    expected = np.log(scarred / np.array([density(mean, covariance), density(mean, diseased)]))
    np.testing.assert_allclose(population.weigh_changes(recorded, changes, mean, covariance)[:2], expected)


def test_the_early_qrs_does_not_depend_on_the_gain_the_reference_or_a_mistimed_onset(rng):
    time_ms = np.arange(300.0)[:, None]
    signals_mv = rng.normal(size=9) * np.exp(-(((time_ms - rng.uniform(80, 110, 9)) / 12) ** 2))
    changed = population.early_qrs(3 * signals_mv + np.sin(time_ms / 9), 58, 1.0)
    np.testing.assert_allclose(changed, population.early_qrs(signals_mv, 50, 1.0), atol=1e-3)


@pytest.mark.parametrize("shoulders_mm, withheld, judged", [(300, 0, True), (115, 0, False), (300, 1, False)])
def test_only_an_adults_whole_ecg_is_set_against_the_population(shoulders_mm, withheld, judged):
    names, nowhere = list(standard_adult.ELECTRODES_MM), np.zeros(9, bool)
    beat = Beat(
        np.zeros((9, 9)), np.arange(9), names, nowhere, np.arange(9) < withheld, np.ones(9), 1, 0, Timing(0, 1, 2)
    )
    electrodes_mm = np.outer(np.arange(9), [shoulders_mm, 0, 0])
    assert (population.standard_columns(beat, electrodes_mm) is not None) == judged


@pytest.mark.slow
def test_real_infarcts_outrank_real_healthy_ecgs_and_no_ecg_rules_scar_out(reference_data, tmp_path):
    """These are the first records of each kind in the test set, which nothing was fitted to."""
    answers = table(reference_data / "ecg/answers.tsv").values()
    chosen = [row for scar in ("yes", "no") for row in [row for row in answers if row["scar"] == scar][:4]]
    rows = [
        dict(subject=row["subject"], signals=reference_data / f"ecg/records/{row['subject']}.hea") for row in chosen
    ]
    sheet = write_sheet(tmp_path / "s.tsv", rows)
    subjects = [tepi.load_subject(sheet, row["subject"]) for row in rows]
    settings = resolve_settings({"points": 1000, "anatomy.grid_nodes": 5000})
    anatomy = pipeline.anatomy(subjects[0], settings)
    transfer = pipeline.transfer(subjects[0], settings, anatomy)
    shared, results = pipeline.model(settings, anatomy, transfer), []
    for subject in subjects:
        given = anatomy, transfer, pipeline.signals(subject, settings, anatomy, transfer)
        stages = dict(zip(("anatomy", "transfer", "signals"), given), model=shared)
        [posterior] = pipeline.estimate_together(settings, [stages], Backend())
        results.append(pipeline.findings(subject, settings, *given, posterior, {}))

    probability = np.array([result["any_scar_probability"] for result in results])
    assert np.mean(np.subtract.outer(probability[:4], probability[4:]) > 0) > 0.85
    assert {result["scar_status"] for result in results[4:]} == {"undetermined"}
    found = [(row, result) for row, result in zip(chosen, results) if result["scar_status"] == "found"]
    assert found
    for row, result in found:
        if row["territory"] in WALLS:
            assert np.isin(result["segment"][result["scar"]], WALLS[row["territory"]]).mean() > 0.5
    assert any("average adult" in note for note in json.loads(results[0]["notes"]))
