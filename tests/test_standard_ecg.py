"""An ECG alone: the built-in adult, and the verdict that rests on real healthy beats."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from running import table, write_sheet
from scipy import stats
from scipy.spatial.transform import Rotation

import tepi
from calibration import real_ecgs
from tepi import pipeline
from tepi.anatomy import standard_adult
from tepi.anatomy.ventricles import Frame
from tepi.eikonal import population, wide_qrs
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.infarcts import Infarcts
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

    errors = rng.normal(size=(5, 6))
    scarred = np.mean([density(mean + change, diseased) for change in changes.mean(axis=0) + errors])
    modelled = np.mean([density(mean + change, diseased) for change in changes.mean(axis=0)])
    expected = np.log([scarred / density(mean, covariance), modelled / density(mean, diseased)])
    np.testing.assert_allclose(population.weigh_changes(recorded, changes, errors, mean, covariance)[:2], expected)


def test_calibration_recovers_an_error_that_was_planted_in_each_arterys_infarcts(rng):
    changes, shares, planted = 5 * rng.normal(size=(1, 30, 12)), np.eye(3)[np.arange(30) % 3], rng.normal(size=(3, 12))
    scars, scarred = rng.integers(30, size=600), np.arange(600) % 2 > 0
    sampled = 0.3 * rng.normal(size=(600, 12)) + scarred[:, None] * (changes[0] + shares @ planted)[scars]
    territories = np.where(scars % 3, "inferior", "anterior")
    found = real_ecgs.infarct_errors(sampled, scarred, territories, changes, shares)
    np.testing.assert_allclose(found, real_ecgs.ERROR_SHARE * planted, atol=0.1)


def test_a_qrs_that_is_taller_than_healthy_ones_is_no_sign_of_scar():
    beat = textbook_qrs([0.5, -0.6, -1, -1.5, -1.2, -0.8, 0.3, 0.5], np.zeros(8))
    early = population.early_qrs(beat.signals_mv, beat.timing.qrs_onset_ms, beat.step_ms)
    changes = (early - CONSTANTS.healthy_ecg["mean"]) * np.ones((1, 2, 1))
    infarcts = Infarcts(*np.zeros((3, 2)))
    scars = SimpleNamespace(changes=lambda _: changes, artery_shares=np.zeros((2, 3)), infarcts=infarcts)
    beats = beat, replace(beat, signals_mv=4 * beat.signals_mv)
    assert [population.survey_by_population(scars, own, list(range(9))).specific for own in beats] == [True, False]


def textbook_qrs(early_mv, late_mv):
    """Two humps, given in I, II and V1 to V6."""
    humps = np.exp(-(((np.arange(200.0)[:, None] - [65, 120]) / 22) ** 2))
    leads_mv = humps @ np.array([early_mv, late_mv])
    limbs_mv = np.c_[np.zeros(200), leads_mv[:, :2]]
    signals_mv = np.c_[limbs_mv, leads_mv[:, 2:] + limbs_mv.mean(axis=1, keepdims=True)]
    nowhere = np.zeros(9, bool)
    return Beat(signals_mv, np.arange(9), [], nowhere, nowhere, np.ones(9), 1, 0, Timing(20, 165, None))


@pytest.mark.parametrize(
    "early_mv, late_mv, rhythms",
    [
        ([0.6, 0.2, -1.8, -2.5, -2.2, -1, 0.2, 0.6], [0.8, 0, -1, -1.3, -1.2, -0.5, 0.5, 0.9], ["lbbb"]),
        ([0.6, 0.5, -0.2, 0.1, 0.5, 1, 1.1, 0.9], [-0.3, -0.2, 0.9, 0.6, 0, -0.3, -0.3, -0.3], ["rbbb"]),
    ],
)
def test_a_textbook_block_is_named(early_mv, late_mv, rhythms):
    assert wide_qrs.rhythms_like(wide_qrs.qrs_shape(textbook_qrs(early_mv, late_mv), list(range(9)))) == rhythms


def test_a_qrs_that_points_away_from_every_chest_lead_may_be_paced():
    from_the_apex_mv = [-0.3, -1, 0.2, -0.3, -1, -1.5, -1.5, -1.2]
    shape = wide_qrs.qrs_shape(textbook_qrs(from_the_apex_mv, from_the_apex_mv), list(range(9)))
    assert "paced" in wide_qrs.rhythms_like(shape)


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
def test_real_infarcts_outrank_real_healthy_ecgs_and_blocks_are_named_and_no_ecg_rules_scar_out(
    reference_data, tmp_path
):
    """These are the first records of each kind in the test set, which nothing was fitted to."""
    answers = table(reference_data / "ecg/answers.tsv").values()
    chosen = [row for scar in ("yes", "no") for row in [row for row in answers if row["scar"] == scar][:4]]
    chosen += [next(row for row in answers if row["rhythm"] == block) for block in ("lbbb", "rbbb")]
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

    *results, left, right = results
    assert (left["rhythm"], right["rhythm"]) == ("lbbb", "rbbb")
    assert left["lv_rv_delay_ms"] > 15 > -5 > right["lv_rv_delay_ms"]
    probability = np.array([result["any_scar_probability"] for result in results])
    assert np.mean(np.subtract.outer(probability[:4], probability[4:]) > 0) > 0.85
    assert {result["scar_status"] for result in results[4:]} == {"undetermined"}
    found = [(row, result) for row, result in zip(chosen, results) if result["scar_status"] == "found"]
    assert found
    for row, result in found:
        if row["territory"] in WALLS:
            assert np.isin(result["segment"][result["scar"]], WALLS[row["territory"]]).mean() > 0.5
    assert any("average adult" in note for note in json.loads(results[0]["notes"]))
