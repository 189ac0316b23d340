import runpy

import numpy as np
import pytest

from tepi.errors import InputError
from tepi.evaluation.agreement import agreement
from tepi.evaluation.comparison import References, compare
from tepi.evaluation.regions import infarct_summary
from tepi.formats.references import read_answer
from tepi.posterior import Findings
from tepi.results.files import read_result

POINTS = 4000


@pytest.fixture
def case(rng):
    """A result that is 7 ms late with 2 ms of noise, and whose scar is shifted by half its width."""
    points_mm, true_ms = rng.uniform(0, 100, (POINTS, 3)), rng.normal(60, 20, POINTS)
    x_mm = points_mm[:, 0] = np.arange(POINTS) * 100 / POINTS
    reference = {"points": points_mm, "activation_ms": true_ms, "scar": x_mm < 20, "scar_ml": np.array(20.0)}
    result = {
        "points_mm": points_mm,
        "volume_ml": np.full(POINTS, 100 / POINTS),
        "segment": 1 + (x_mm // 10).astype(int),
        "activation_ms": true_ms + 7 + rng.normal(0, 2, POINTS),
        "activation_sd_ms": rng.normal(2, 0.01, POINTS),
        "prior_activation_ms": -true_ms,
        "scar": np.abs(x_mm - 20) < 10,
        "scar_status": "found",
    }
    return reference, result


def test_measures_take_the_values_that_theory_gives(case):
    measures = agreement(case[0] | {"scar_segments": np.array([1, 2])}, case[1])
    expected = {"r": 20 / np.hypot(20, 2), "r_unfitted": -1, "error_ms": 0.6745 * 2, "covered": 0.9, "dice": 0.5}
    expected |= {"volume_error": 0, "called": 1, "segment_overlap": 1 / 3}
    assert {name: measures[name] for name in expected} == pytest.approx(expected, abs=0.05)


def test_undetermined_is_never_right_and_scar_in_a_healthy_heart_is_counted(case):
    healthy = case[0] | {"scar": np.zeros(POINTS, bool)}
    assert agreement(healthy, case[1])["false_scar"] == pytest.approx(0.2, abs=0.02)
    for reference in (case[0], healthy):
        assert agreement(reference, case[1] | {"scar_status": "undetermined"})["called"] == 0


def test_a_reference_whose_arrays_disagree_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", points=np.zeros((5, 3)), scar=np.zeros(4))
    with pytest.raises(InputError, match=r"a\.npz: scar must have one value for each row"):
        read_answer(tmp_path / "a.npz")


def compared(cloud, scar, given_scar, samples=None, status="found"):
    nothing = np.zeros(len(scar))
    found = Findings(nothing, nothing, nothing, scar, nothing, np.zeros(3), status, "")
    given = References(given_scar, None, None, None, [], None, [], samples)
    return compare(cloud, found, infarct_summary(cloud, scar, nothing), given)[1]


def test_a_results_own_dice_is_that_of_validate_on_the_same_answer(heart, rng):
    cloud = heart.cloud
    low_mm, high_mm = np.quantile(cloud.points_mm[:, 2], [0.3, 0.5])
    points_mm = heart.cloud.points_mm[rng.integers(len(cloud.points_mm), size=2000)] + rng.normal(0, 1, (2000, 3))
    answer = {"points": points_mm, "scar": points_mm[:, 2] < low_mm}
    scar, true = cloud.points_mm[:, 2] < high_mm, cloud.points_mm[:, 2] < low_mm
    result = {"points_mm": cloud.points_mm, "volume_ml": cloud.volume_ml, "scar": scar, "scar_status": "found"}
    assert compared(cloud, scar, true, tuple(answer.values()))["reference_dice"] == agreement(answer, result)["dice"]
    # A mask that fills space is weighed by volume. Here the true scar lies wholly within the one found.
    true_ml, found_ml = cloud.volume_ml[true].sum(), cloud.volume_ml[scar].sum()
    measures = compared(cloud, scar, true)
    assert measures["reference_dice"] == pytest.approx(2 * true_ml / (true_ml + found_ml))
    assert measures["reference_sensitivity"] == 1
    assert "reference_dice" not in compared(cloud, scar, true, status="undetermined")
    assert "reference_dice" not in compared(cloud, scar, np.zeros_like(true))


def test_the_scorer_agrees_with_an_independent_one(reference_data, rng):
    score_maps = runpy.run_path(str(reference_data / "score"))["score_maps"]
    result = read_result(reference_data / "stored/format-1.h5")
    for _ in range(10):
        chosen = rng.integers(len(result["points_mm"]), size=1500)
        points_mm = result["points_mm"][chosen] + rng.normal(0, 2, (1500, 3))
        centre_mm = rng.choice(result["points_mm"][result["scar"]])
        answer = {"points": points_mm, "scar": np.linalg.norm(points_mm - centre_mm, axis=1) < 25, "scar_ml": 20.0}
        answer["activation_ms"] = result["prior_activation_ms"][chosen]
        ours, theirs = agreement(answer, result), score_maps(answer, result)
        assert 0 < ours["dice"] < 1
        for name in ("dice", "r", "error_ms"):
            assert ours[name] == pytest.approx(theirs[name], abs=1e-12)
