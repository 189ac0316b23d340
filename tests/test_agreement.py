import numpy as np
import pytest

from tepi.errors import InputError
from tepi.evaluation.agreement import agreement
from tepi.formats.references import read_answer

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
