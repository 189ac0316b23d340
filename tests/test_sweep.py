import csv
import re
from pathlib import Path

import numpy as np
import pytest
from running import row_in, steps_run, surface_in, tepi, write_sheet

from tepi.arrays import rms
from tepi.errors import InputError
from tepi.inputs.grid import read_grid
from tepi.inputs.placement import read_placement
from tepi.inputs.recording import read_beat
from tepi.settings import resolve_settings


def test_a_sweep_shares_work_ranks_its_cells_and_can_be_extended(small, phantoms, tmp_path):
    references = write_sheet(tmp_path / "answers.tsv", [{"subject": "one", "truth": phantoms / "scarred.npz"}])

    def sweep(text, *more):
        (tmp_path / "grid.yaml").write_text(text)
        return tepi(*small.words("--grid", tmp_path / "grid.yaml", "--references", references, *more, command="sweep"))

    assert "holds the results of a 'tepi run'" in sweep("seed: [0]").stderr
    (small.out / "cohort.tsv").unlink()
    first = sweep("filter.snr_db: [20, 0]\nfilter.initial_variance: [1e-4, 1e39]")
    assert first.returncode == 0, first.stderr
    assert steps_run(first) == ["estimate"] * 2 + ["findings"] * 2
    rows = list(csv.DictReader((small.out / "sweep.tsv").read_text().splitlines(), delimiter="\t"))
    assert [row["status"] for row in rows] == ["done", "diverged"] * 2
    best = min(rows[::2], key=lambda row: float(row["withheld_error"]))
    assert [row for row in rows if row["best_for_cohort"] == "True"] == [best]
    assert "filter.snr_db" in best["at_edge"]
    assert f"Best for the cohort: filter.snr_db={float(best['filter.snr_db'])}" in first.stdout
    assert float(best["r"]) > 0.5
    assert float(rows[0]["normalised_innovation"]) > float(rows[2]["normalised_innovation"])
    assert (small.out / "heat-maps/withheld_error.png").exists()
    assert not [*small.out.glob("cells/*/*/posterior.h5"), *small.out.glob(".work/estimate/*.h5")]

    wider = "filter.snr_db: [20, 0, 10]\nfilter.initial_variance: [1e-4, 1e39]\nfilter.rank: [48]"
    assert re.search(
        r"estimate +2\n.*core-hours", "".join(vars(sweep(wider, "--dry-run"))[n] for n in ("stderr", "stdout")), re.S
    )
    assert steps_run(sweep(wider)) == ["estimate", "findings"]

    before = (small.out / "sweep.tsv").read_text().count("done")
    away = (small.folder / "heart.vtu").rename(tmp_path / "away")
    assert "heart.vtu cannot be read" in sweep(wider).stderr
    assert (small.out / "sweep.tsv").read_text().count("done") == before == 3
    away.rename(small.folder / "heart.vtu")
    assert steps_run(sweep(wider)) == []


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("filter.snr_db: [10, 20]", "ensemble estimator ignores filter.snr_db"),
        ("estimator: ukf\nfilter.rank: [8, 16]", "ukf estimator ignores filter.rank"),
        ("filter.rnak: [8]", "Did you mean 'filter.rank'"),
        ("points: []", "a list of values"),
        ("points: [500, 5]", "points is 5"),
    ],
)
def test_a_useless_grid_is_refused(tmp_path, text, complaint):
    (tmp_path / "grid.yaml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_grid(tmp_path / "grid.yaml", {})


@pytest.mark.parametrize("name", ["sweep", "noise"])
def test_the_example_grids_are_valid_as_they_stand(name):
    assert len(read_grid(Path(__file__).parents[1] / f"config/{name}.yaml", {})[1]) == 12


def test_a_noise_study_spoils_the_beat_as_it_says(phantoms):
    subject = row_in(phantoms, "paced")
    placement = read_placement(subject, surface_in(phantoms / "heart.vtu"))
    changes = {}, {"signals.added_noise_share": 0.2}, {"signals.dropped_share": 0.25}
    clean, noisy, fewer = (read_beat(subject, placement, resolve_settings(own)) for own in changes)
    assert np.std(noisy.signals_mv - clean.signals_mv) == pytest.approx(0.2 * rms(clean.signals_mv), rel=0.1)
    assert np.median(noisy.noise_mv) == pytest.approx(0.2 * rms(clean.signals_mv), rel=0.2)
    assert len(fewer.names) == len(clean.names) - len(fewer.left_out) == round(0.75 * len(clean.names))
