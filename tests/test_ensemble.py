"""The default estimator, end to end, on phantoms from a finer grid and with the shortest search."""

import shutil

import h5py
import numpy as np
import pytest
from running import table, tepi, write_sheet
from scipy.spatial import KDTree

pytestmark = pytest.mark.slow

QUICK = (
    "ensemble.searches=2",
    "ensemble.rounds=1",
    "anatomy.grid_nodes=7000",
    "points=2000",
    "findings.reports=false",
    "signals.withheld_share=0.2",
)


def rewritten(source, target, change):
    header, *lines = source.read_text().splitlines()
    values = np.loadtxt(lines, delimiter=",")
    np.savetxt(target, np.c_[values[:, 0], change(values[:, 1:])], "%.5g", ",", header=header, comments="")


@pytest.fixture(scope="module")
def folder(phantoms, tmp_path_factory):
    folder = shutil.copytree(phantoms, tmp_path_factory.mktemp("ensemble") / "data")
    rows, rng = table(folder / "subjects.tsv"), np.random.default_rng(0)
    rewritten(folder / "paced.csv", folder / "shuffled.csv", lambda signals: rng.permutation(signals, axis=1))
    site = " ".join(map(str, np.load(folder / "paced.npz")["origin"]))
    more = [
        rows["paced"] | {"subject": "shuffled", "signals": "shuffled.csv", "skip_checks": "order"},
        rows["paced"] | {"subject": "told", "pacing_site": site, "end_ms": 260, "bad_leads": "E3|E40"},
    ]
    done = tepi(
        "run", write_sheet(folder / "all.tsv", [*rows.values(), *more]), "--out", folder / "out", "--set", *QUICK
    )
    assert done.returncode == 0, done.stderr
    assert tepi("validate", folder / "answers.tsv", folder / "out").returncode == 0
    return folder


def scores(folder, subject):
    row = table(folder / "out/validation.tsv")[subject]
    return {name: float(cell) for name, cell in list(row.items())[3:] if cell}


def result(folder, subject):
    return h5py.File(folder / "out" / subject / "posterior.h5")


def best_possible_r(folder, subject):
    """What the true times would score, if they were given on the result's points."""
    truth = np.load(folder / f"{subject}.npz")
    with result(folder, subject) as file:
        on_cloud_ms = truth["activation_ms"][KDTree(truth["points"]).query(file["points_mm"])[1]]
        return np.corrcoef(truth["activation_ms"], on_cloud_ms[KDTree(file["points_mm"]).query(truth["points"])[1]])[
            0, 1
        ]


def test_scar_is_found_where_it_is_and_only_there(folder):
    assert scores(folder, "scarred")["dice"] > 0.7
    for subject in ("healthy", "paced"):
        assert scores(folder, subject)["false_scar"] == 0
        r, unfitted = (scores(folder, subject)[name] for name in ("r", "r_unfitted"))
        assert r > max(0.85, unfitted + 2 / 3 * (best_possible_r(folder, subject) - unfitted))
    assert scores(folder, "healthy")["called"] == 1


def test_a_paced_beat_is_named_and_placed(folder):
    with result(folder, "paced") as file:
        assert file.attrs["rhythm"] == "paced"
        assert scores(folder, "paced")["origin_mm"] < min(10, file.attrs["origin_radius_mm"])


def test_the_draws_are_the_posterior_that_the_maps_sum_up(folder):
    with result(folder, "scarred") as file:
        scar, activation_ms = file["draws/scar"][()], file["draws/activation_ms"][()]
        assert len(scar) >= 100
        np.testing.assert_allclose(scar.mean(axis=0), file["scar_probability"])
        alive = ~scar.any(axis=0)
        np.testing.assert_allclose(activation_ms[:, alive].mean(axis=0), file["activation_ms"][()][alive], atol=0.01)
        np.testing.assert_array_equal(file["scar_core"][()] ^ file["scar_border"][()], file["scar"])
        assert file.attrs["scar_volume_low_ml"] < file.attrs["scar_volume_ml"] < file.attrs["scar_volume_high_ml"]


@pytest.mark.parametrize("subject", ["healthy", "scarred", "paced"])
def test_the_filter_lowers_the_error_on_withheld_leads(folder, subject):
    with result(folder, subject) as file:
        assert file.attrs["withheld_error"] < file.attrs["withheld_error_unfiltered"]
        assert file.attrs["withheld_correlation"] > 0.9


def test_shuffled_electrodes_decide_nothing(folder):
    row = table(folder / "out/cohort.tsv")["shuffled"]
    assert (row["scar_status"], row["scar_volume_ml"]) == ("undetermined", "")
    with result(folder, "shuffled") as file:
        assert not file["scar"][()].any()


def test_a_stated_site_bad_leads_and_a_missing_t_wave_are_respected(folder):
    with result(folder, "told") as told, result(folder, "paced") as free:
        assert np.linalg.norm(told["origin_mm"][()] - np.load(folder / "paced.npz")["origin"]) < 6
        assert np.isnan(told["apd_ms"]).all()
        assert b"E40" not in told["leads/name"][()]
        assert np.corrcoef(told["activation_ms"], free["activation_ms"])[0, 1] > 0.95


def test_withheld_leads_and_the_number_of_cores_change_nothing(folder):
    with result(folder, "paced") as file:
        withheld, before = file["leads/withheld"][()], {name: file[name][()] for name in ("activation_ms", "potential")}
    rewritten(folder / "paced.csv", folder / "spoilt.csv", lambda signals: np.where(withheld, -3 * signals, signals))
    sheet = write_sheet(folder / "one.tsv", [table(folder / "subjects.tsv")["paced"] | {"signals": "spoilt.csv"}])
    out = shutil.copytree(folder / "out", folder / "again")
    assert tepi("run", sheet, "--out", out, "--cores", "2", "--set", *QUICK).returncode == 0
    with h5py.File(out / "paced/posterior.h5") as file:
        assert file.attrs["withheld_correlation"] < 0
        for name, values in before.items():
            np.testing.assert_allclose(file[name], values, atol=0.01)
