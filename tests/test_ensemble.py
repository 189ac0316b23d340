"""The default estimator, end to end, on phantoms from a finer grid and with the shortest search."""

import json
import shutil

import h5py
import meshio
import numpy as np
import pytest
from running import ROOT, table, tepi, write_sheet
from scipy.spatial import KDTree

import tepi as api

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
    truth = np.load(folder / "scarred.npz")
    vertices = [("vertex", np.arange(len(truth["points"]))[:, None])]
    meshio.Mesh(truth["points"], vertices, {"scar": truth["scar"].astype(np.uint8)}).write(folder / "scar.vtu")
    few, others = ("|".join(f"E{n}" for n in range(1, 171) if n % 7 != kept) for kept in (0, 1))
    more = [
        rows["paced"] | {"subject": "shuffled", "signals": "shuffled.csv", "skip_checks": "order"},
        rows["paced"]
        | {"subject": "told", "pacing_site": site, "end_ms": 260, "bad_leads": "E3|E40", "known_scar": "None"},
        rows["scarred"] | {"subject": "given", "known_scar": "scar.vtu", "fit_group": "A", "bad_leads": few},
        rows["scarred"] | {"subject": "given-too", "known_scar": "scar.vtu", "fit_group": "a", "bad_leads": others},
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


def test_a_known_scar_is_taken_as_given_and_beats_of_a_group_each_get_their_own_result(folder):
    truth = np.load(folder / "scarred.npz")
    with result(folder, "given") as one, result(folder, "given-too") as other, result(folder, "told") as told:
        assert (told.attrs["scar_status"], told.attrs["any_scar_probability"]) == ("none", 0)
        assert not set(one["leads/name"][()]) & set(other["leads/name"][()])
        for file in (one, other):
            assert (file.attrs["evidence_kind"], file.attrs["beats_fitted_together"]) == ("known", 2)
            np.testing.assert_array_equal(
                file["scar"], truth["scar"][KDTree(truth["points"]).query(file["points_mm"])[1]]
            )
            assert "scar.vtu" not in file.attrs["sheet_row"]


def test_the_joint_estimator_redraws_the_scar_and_maps_its_viability(folder):
    sheet = write_sheet(folder / "joint.tsv", [table(folder / "subjects.tsv")["scarred"]])
    out = shutil.copytree(folder / "out", folder / "joint")
    done = tepi("run", sheet, "--out", out, "--estimator", "joint", "--set", *QUICK, "joint.centres=200")
    assert done.returncode == 0, done.stderr
    truth = np.load(folder / "scarred.npz")
    with h5py.File(out / "scarred/posterior.h5") as file:
        scar, true = file["scar"][()], truth["scar"][KDTree(truth["points"]).query(file["points_mm"])[1]]
        assert 2 * np.sum(scar & true) / (scar.sum() + true.sum()) > 0.7
        for name in ("viability", "conductivity"):
            assert np.median(file[name][true]) < 0.5 < 0.85 < np.median(file[name][~true]) < 1.15


def test_a_sinus_fit_foretells_a_paced_beat_in_the_layout_of_any_result(folder):
    truth, out = np.load(folder / "paced.npz"), folder / "predicted"
    done = tepi("predict", folder / "out/healthy", "--pace", *truth["origin"], "--out", out)
    assert done.returncode == 0, done.stderr
    beat, source = api.open_result(out), api.open_result(folder / "out/healthy")
    nearest = KDTree(beat["points_mm"]).query(truth["points"])[1]
    predicted, unpaced = (
        np.corrcoef(own["activation_ms"][nearest], truth["activation_ms"])[0, 1] for own in (beat, source)
    )
    assert unpaced < 0.6 < 0.9 < predicted
    assert beat["leads/predicted_mv"].shape == (len(beat["time_ms"]), len(source["leads/name"]))
    assert source["total_activation_ms"] < beat["total_activation_low_ms"] < beat["total_activation_high_ms"]
    assert "not for clinical use" in (out / "report.html").read_text()
    manual = (ROOT / "docs/outputs.md").read_text()
    assert [name for name in beat if f"`{name}`" not in manual and not name.startswith("model/")] == []
    before = (folder / "out/scarred/posterior.h5").read_bytes()
    refused = tepi("predict", folder / "out/healthy", "--pace", *truth["origin"], "--out", folder / "out/scarred")
    assert "Choose another --out" in refused.stderr
    assert (folder / "out/scarred/posterior.h5").read_bytes() == before
    with pytest.raises(api.InputError, match="holds no fitted heart"):
        beat.predict(truth["origin"])


def test_a_paced_fit_gives_back_its_own_signals_and_a_pace_map_finds_its_site(folder):
    fitted, true_mm = api.open_result(folder / "out/paced"), np.load(folder / "paced.npz")["origin"]
    ranked = fitted.pace_map(fitted)
    assert np.linalg.norm(ranked["sites/position_mm"][0] - true_mm) < 12
    assert np.linalg.norm(ranked["points_mm"][ranked["pace_map_r"].argmax()] - true_mm) < 12
    recorded_mv = fitted["leads/recorded_mv"]
    assert np.corrcoef(ranked["leads/predicted_mv"][: len(recorded_mv)].ravel(), recorded_mv.ravel())[0, 1] > 0.85
    with pytest.raises(api.InputError, match="recorded on the leads of paced"):
        fitted.pace_map(api.open_result(folder / "out/healthy"))


def test_a_second_site_counts_from_its_delay_and_the_best_resynchronises(folder):
    fitted = api.open_result(folder / "out/healthy")
    both = fitted.resynchronise()
    lv_mm, rv_mm = both["pacing_sites_mm"]
    alone, late = fitted.predict(rv_mm), fitted.predict([*rv_mm, -10], [*lv_mm, 30])
    assert both["total_activation_ms"] < late["total_activation_ms"] < alone["total_activation_ms"]
    assert fitted.predict(lv_mm)["lv_rv_delay_ms"] < both["lv_rv_delay_ms"] < alone["lv_rv_delay_ms"]
    at_lv = np.linalg.norm(fitted["points_mm"] - lv_mm, axis=1).argmin()
    assert late["activation_ms"][at_lv] - both["activation_ms"][at_lv] == pytest.approx(40, abs=3)
    assert np.isnan(both["resynchronised_activation_ms"][fitted["segment"] > 17]).all()
    for site, complaint in (([900, 0, 0], "mm from the wall"), ([1, 2], "three numbers"), ([np.nan] * 3, "three")):
        with pytest.raises(api.InputError, match=complaint):
            fitted.predict(site)


def test_the_measures_are_near_the_phantoms_own(folder):
    for subject in ("healthy", "paced"):
        truth, row = np.load(folder / f"{subject}.npz"), table(folder / "out/cohort.tsv")[subject]
        with result(folder, subject) as file:
            in_rv = file["segment"][()][KDTree(file["points_mm"]).query(truth["points"])[1]] > 17
        times_ms = truth["activation_ms"]
        assert float(row["lv_rv_delay_ms"]) == pytest.approx(times_ms[~in_rv].mean() - times_ms[in_rv].mean(), abs=8)
        assert float(row["total_activation_ms"]) == pytest.approx(np.ptp(times_ms), rel=0.25)


def test_the_result_records_each_constant_with_its_source(folder):
    with result(folder, "healthy") as file:
        constants = json.loads(file.attrs["constants"])
    assert {own["source"] for own in constants.values()} == {"literature", "numerical", "fitted", "judged"}
    assert constants["rhythms.wide_qrs_ms"] == {"source": "literature", "value": 120}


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
