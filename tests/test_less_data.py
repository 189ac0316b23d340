"""A standard ECG, no torso, the user's own transfer matrix, and two kinds of lead together."""

import json

import meshio
import numpy as np
import pytest
from running import row_in, surface_in, write_sheet
from scipy.spatial import KDTree

import tepi
from tepi import pipeline
from tepi.anatomy.body import fitted_torso
from tepi.anatomy.paths import wall_paths
from tepi.errors import InputError
from tepi.formats.meshes import read_mesh
from tepi.formats.points import read_points
from tepi.formats.variables import read_variables
from tepi.forward.lead_field import build_lead_field
from tepi.inputs.geometry import read_heart
from tepi.inputs.placement import read_placement
from tepi.inputs.sheet import Subject
from tepi.parallel.backend import Backend
from tepi.phantoms import body
from tepi.phantoms.simulate import node_at, record, simulate_beat
from tepi.settings import ForwardSettings, resolve_settings

SHORT = {"ensemble": {"searches": 1, "rounds": 1}}


def test_a_fitted_torso_passes_through_the_electrodes_and_near_the_true_one(phantoms):
    heart, torso = (surface_in(phantoms / f"{name}.vtu") for name in ("heart", "torso"))
    electrodes_mm = read_points(phantoms / "body-electrodes.tsv").positions_mm
    fitted = fitted_torso(electrodes_mm[::2], heart)
    assert fitted.contains(heart.vertices_mm).all()
    assert fitted.distance_mm(electrodes_mm[::2]).max() < 3
    assert np.median(fitted.distance_mm(electrodes_mm[1::2])) < 3
    assert 0.6 < fitted.volume_ml / torso.volume_ml < 1.2


@pytest.mark.slow
def test_body_leads_with_no_torso_and_electrograms_are_fitted_together(heart, tmp_path):
    """benchmarks/combined_signals.py compares this with either kind alone."""
    torso, on_heart, names = body.torso(), np.arange(72) >= 48, [f"E{n}" for n in range(72)]
    electrodes_mm = np.vstack([body.body_electrodes_mm(torso, 48), body.epicardial_electrodes_mm(heart, 24)])
    true = build_lead_field(heart, torso, [], electrodes_mm, ForwardSettings(), on_heart)
    beat = simulate_beat(heart, wall_paths(heart), pacing_node=node_at(heart, 150, 0.6, 1.0))
    for name, own, gain in (("body", ~on_heart, 1), ("sock", on_heart, 1.4)):
        signals_mv = gain * record(heart, beat, true.potentials[:, own])[:230]
        np.savez(tmp_path / name, signals=signals_mv, names=np.array(names)[own], fs=1000)
    write_sheet(tmp_path / "e.tsv", [dict(name=n, x=x, y=y, z=z) for n, (x, y, z) in zip(names, electrodes_mm)])
    meshio.Mesh(heart.surface.vertices_mm, [("triangle", heart.surface.faces)]).write(tmp_path / "heart.vtu")
    row = dict(subject="s", heart="heart.vtu", electrodes="e.tsv", signals="body.npz|sock.npz", rhythm="paced")
    subject, settings = tepi.load_subject(write_sheet(tmp_path / "s.tsv", [row]), "s"), resolve_settings(SHORT)
    anatomy = pipeline.Anatomy(read_heart(subject), heart)
    transfer = pipeline.transfer(subject, settings, anatomy)
    given = anatomy, transfer, pipeline.signals(subject, settings, anatomy, transfer)
    stages = dict(zip(("anatomy", "transfer", "signals"), given), model=pipeline.model(settings, anatomy, transfer))
    [posterior] = pipeline.estimate_together(settings, [stages], Backend())
    result = pipeline.findings(subject, settings, *given, posterior, {})
    np.testing.assert_array_equal(result["leads/on_heart"], on_heart)
    assert (result["body_assumed"], result["scar_status"]) == (True, "undetermined")
    assert max(np.median(result["leads/misfit"][own]) for own in (on_heart, ~on_heart)) < 0.35
    true_ms = beat.activation_ms[KDTree(heart.grid.points_mm).query(result["points_mm"])[1]]
    assert np.corrcoef(true_ms, result["activation_ms"])[0, 1] > 0.95


def test_the_wfdb_record_gives_an_averaged_beat_that_runs_on_a_phantom(reference_data, phantoms):
    subject = row_in(phantoms, "paced", electrodes="", signals=reference_data / "data/formats/wfdb/s0010_re.hea")
    left, back, head = read_placement(subject, surface_in(phantoms / "heart.vtu")).electrodes.positions_mm.T
    assert left[0] < 0 < left[1]
    assert head[2] < head[3:].min()
    assert back[3:6].max() < -90
    assert (np.diff(left[3:]) > 0).all()
    result = tepi.reconstruct(subject, {"estimator": "rrsr", "points": 500, "anatomy.grid_nodes": 2500})
    assert result["leads/name"].tolist() == ["RA", "LA", "LL", "V1", "V2", "V3", "V4", "V5", "V6"]
    assert any(" of 52 beats were averaged" in note for note in json.loads(result["notes"]))
    assert 70 < result["qrs_end_ms"] - result["qrs_onset_ms"] < 150
    assert result["scar_status"] == "undetermined"


@pytest.mark.slow
def test_ecgsims_own_transfer_matrix_is_reproduced(reference_data, tmp_path, rng):
    folder, settings = (
        reference_data / "data/ecgsim-normal-male/model",
        resolve_settings({"points": 2500, "anatomy.grid_nodes": 6000}),
    )
    electrodes = reference_data / "recorded/normal-male-electrodes.csv"
    files = dict(
        heart=[folder / "ventricle.tri"], torso=folder / "thorax.tri", signals=[electrodes], electrodes=[electrodes]
    )
    on_thorax = KDTree(read_mesh(folder / "thorax.tri").vertices).query(read_points(electrodes).positions_mm)[1]
    np.save(tmp_path / "h.npy", matrix := read_variables(folder / "ventricles2Thorax.mat")["matrix"][on_thorax])
    subject = Subject(subject="s", transfer_matrix=tmp_path / "h.npy", **files)
    anatomy = pipeline.anatomy(subject, settings)
    isotropic = resolve_settings({"forward": {"along_fibre_s_per_m": 0.05, "across_fibre_s_per_m": 0.05}})
    field, directions = pipeline.transfer(subject, isotropic, anatomy).lead_field, rng.normal(size=(3, 20)) / 25
    places_mm = anatomy.heart.cloud.points_mm, read_mesh(folder / "ventricle.tri").vertices
    ours, theirs = (h @ np.sin(at_mm @ directions) for h, at_mm in zip((field.transfer_mv, matrix), places_mm))
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.97
    np.save(tmp_path / "h.npy", rng.permutation(matrix))
    with pytest.raises(InputError, match="unlike what the geometry gives"):
        pipeline.transfer(subject, isotropic, anatomy)
