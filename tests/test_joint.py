import numpy as np
import pytest

from tepi.errors import StoppedError
from tepi.joint.inversion import invert
from tepi.joint.tissue import TissuePrior
from tepi.parallel.backend import Backend
from tepi.parallel.checkpoints import Checkpoints

VALUES, SIGNALS = 30, 20


@pytest.fixture
def linear(rng):
    return rng.normal(size=(SIGNALS, VALUES)), rng.normal(size=(SIGNALS, 1))


@pytest.mark.parametrize("iterations", [1, 5])
def test_a_linear_model_gives_the_exact_posterior(linear, iterations):
    matrix, recorded = linear
    mean, draws = invert(lambda members: recorded - matrix @ members, np.eye(VALUES), iterations, Backend())
    covariance = np.linalg.inv(np.eye(VALUES) + matrix.T @ matrix)
    np.testing.assert_allclose(mean, covariance @ matrix.T @ recorded[:, 0], atol=1e-10)
    np.testing.assert_allclose((draws - mean[:, None]) @ (draws - mean[:, None]).T, covariance, atol=1e-10)


def test_a_stopped_inversion_carries_on_where_it_was(linear, tmp_path):
    matrix, recorded = linear
    updates = []

    def residuals_of(members):
        updates.append(members.shape[1] > 1)
        return recorded - np.tanh(matrix @ members)

    whole = invert(residuals_of, np.eye(VALUES), 4, Backend())[1]
    stopping = Checkpoints(tmp_path, "key")
    stopping.asked_to_stop = True
    with pytest.raises(StoppedError):
        invert(residuals_of, np.eye(VALUES), 4, Backend(checkpoints=stopping))
    updates.clear()
    resumed = invert(residuals_of, np.eye(VALUES), 4, Backend(checkpoints=Checkpoints(tmp_path, "key")))[1]
    assert sum(updates) == 3
    np.testing.assert_array_equal(resumed, whole)


def test_the_prior_gives_each_node_the_chance_of_scar_that_it_starts_from(heart, rng):
    chance = np.interp(heart.grid.wall.height, (0.2, 0.8), (0.1, 0.9))
    prior = TissuePrior(heart, 200, chance, None)
    inside = np.mean([prior.tissue(values).inside_mm > 0 for values in rng.normal(size=(600, prior.size))], axis=0)
    assert np.abs(inside - chance).max() < 0.1


def test_a_known_outline_is_held(heart, rng):
    known_mm = heart.grid.points_mm[:, 0]
    prior = TissuePrior(heart, 200, np.zeros(len(known_mm)), known_mm)
    tissue = prior.tissue(rng.normal(size=prior.size))
    np.testing.assert_allclose(tissue.inside_mm, known_mm, atol=1e-4)
    assert tissue.log_slowness.std() > 0.05
