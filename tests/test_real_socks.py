"""Real paced beats from the Utah sock, whose wall is assumed."""

import numpy as np
import pytest

import tepi


@pytest.mark.slow
def test_a_paced_beat_that_a_strained_purkinje_network_could_mimic_is_named_and_placed(reference_data):
    result = tepi.reconstruct(tepi.load_subject(reference_data / "recorded/subjects.tsv", "sock-4"))
    assert result["rhythm"] == "paced"
    assert np.linalg.norm(result["origin_mm"] - np.load(reference_data / "recorded/truth/sock-4.npz")["origin"]) < 10
