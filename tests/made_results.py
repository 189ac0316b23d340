"""Small results that are made up and not estimated, and files laid out as TEPI 0.2.0 wrote them."""

import base64
import json
from contextlib import chdir

import h5py
import meshio
import nibabel
import numpy as np
import trimesh
from matplotlib.figure import Figure

from tepi.inputs.sheet import Subject
from tepi.results.result import Result
from tepi.settings import resolve_settings

POINTS, SAMPLES = 300, 12
PRIVATE = b"Roe", b"ward-7", b"1958"
OLD_FOOTER = "<footer>Made by TEPI 0.2.0. This is research software, not a medical device.</footer>"
OLD_NOTE = "Roe & co.nii.gz has a placeholder for its matrix, so the voxel sizes come from its header."


def made_subject(name, **cells):
    files = {"heart": ["/ward-7/Roe.vtu"], "signals": ["/ward-7/Roe.csv"], "electrodes": ["/ward-7/leads.tsv"]}
    return Subject(subject=name, **files | cells)


def made_result(status="found", settings=None, **more):
    """A ball of 30 mm radius, whose scar is all that lies beyond x = 10 mm."""
    ball, rng = trimesh.creation.icosphere(2, radius=30), np.random.default_rng(0)
    points_mm = trimesh.sample.sample_surface(ball, POINTS, seed=0)[0] * np.cbrt(rng.uniform(size=(POINTS, 1)))
    scar, activation_ms = (points_mm[:, 0] > 10) & (status == "found"), 40 + points_mm[:, 2]
    time_ms, signals_mv = 8.0 * np.arange(SAMPLES), rng.normal(size=(SAMPLES, 2))
    datasets = {
        "points_mm": points_mm,
        "volume_ml": np.full(POINTS, 0.25),
        "segment": (1 + np.arange(POINTS) % 17).astype(np.int8),
        "layer": (np.arange(POINTS) % 3).astype(np.int8),
        "region": np.zeros(POINTS, np.int8),
        "depth": rng.uniform(size=POINTS),
        "fibres": points_mm / 30,
        "time_ms": time_ms,
        "potential": (time_ms[:, None] > activation_ms).astype(np.float32),
        "potential_sd": np.full((SAMPLES, POINTS), 0.1, np.float32),
        "activation_ms": activation_ms,
        "activation_sd_ms": rng.uniform(1, 3, POINTS),
        "prior_activation_ms": activation_ms[::-1],
        "apd_ms": rng.uniform(200, 300, POINTS),
        "scar": scar,
        "scar_probability": 0.9 * scar,
        "origin_mm": points_mm[activation_ms.argmin()],
        "heart/vertices_mm": np.array(ball.vertices),
        "heart/faces": np.array(ball.faces),
        "heart/apex_mm": np.array([0.0, 0, -30]),
        "heart/axes": np.eye(3),
        "leads/name": np.array(["A", "B"], object),
        "leads/position_mm": 50 * np.eye(3)[:2],
        "leads/withheld": np.zeros(2, bool),
        "leads/misfit": np.zeros(2),
        "leads/recorded_mv": signals_mv,
        "leads/predicted_mv": signals_mv,
    }
    attributes = {
        "subject": "one",
        "estimator": "ensemble",
        "software_version": "0.2.0",
        "settings": resolve_settings(settings or {}).model_dump_json(),
        "sheet_row": json.dumps({"subject": "one", "length_unit": "mm"}),
        "scar_status": status,
        "scar_reason": "it cannot decide" if status == "undetermined" else "",
        "scar_volume_ml": np.nan if status == "undetermined" else 0.25 * scar.sum(),
        "scar_share_of_lv": scar.mean(),
        "fit_correlation": 0.9,
        "window_start_ms": 0.0,
        "qrs_onset_ms": 10.0,
    }
    return Result(datasets, attributes | more)


def write_image(path, values=None):
    """An oblique, left-handed image around the ball, with the patient's name in every place that can hold it."""
    to_mm = np.array([[-4.0, 0.5, 0, 40], [0.5, 4, 0, -50], [0, 0, 5, -45], [0, 0, 0, 1]])
    image = nibabel.Nifti1Image(np.zeros((24, 24, 20), np.int16) if values is None else values, to_mm)
    image.set_qform(to_mm, "scanner")
    image.header.set_xyzt_units("mm", "sec")
    for field in ("descrip", "aux_file", "db_name", "intent_name", "data_type"):
        image.header[field] = "Roe"
    image.header["toffset"] = image.header["pixdim"][4] = 1958
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"Jane Roe"))
    nibabel.save(image, path)
    return path


def write_picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    figure = Figure((1, 1))
    figure.text(0, 0, path.name)
    figure.savefig(path)
    return path


def write_old_result(path, result=None, heart="/ward-7/Roe & co.nii.gz"):
    result = result or made_result()
    row = {"subject": "one", "heart": [str(heart)], "signals": ["/ward-7/Roe.csv"], "torso": None, "length_unit": "mm"}
    row["extra"] = {"patient": "Jane Roe", "born": "1958"}
    notes = [OLD_NOTE.replace("Roe & co.nii.gz", str(heart).rpartition("/")[2]), "The fibres were given."]
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(result.attributes, format_version=1, sheet_row=json.dumps(row), notes=json.dumps(notes))
        file.update(result.datasets)
    return path


def write_old_report(folder):
    figures = [write_picture(folder / "figures" / name) for name in ("bulls-eye.svg", "slices.png", "references.png")]
    images = "".join(f'<img src="data:image/png;base64,{base64.b64encode(f.read_bytes()).decode()}">' for f in figures)
    row = {"subject": "one", "heart": "/ward-7/Roe &amp; co.nii.gz", "length_unit": "mm", "extra.born": "1958"}
    entries = "".join(f"<dt>{name}</dt><dd>{cell}</dd>" for name, cell in row.items())
    (folder / "report.html").write_text(
        f"<!doctype html>\n<li>{OLD_NOTE.replace('&', '&amp;')}</li>{images}"
        f"<details><summary>The sheet&#39;s row</summary><dl>\n{entries}\n</dl></details>{OLD_FOOTER}"
        '<script>Plotly.react("heart", traces, layout, { displaylogo: false, responsive: true });</script>'
    )
    return [*figures, folder / "report.html"]


def write_old_exports(folder):
    with chdir(folder), meshio.xdmf.TimeSeriesWriter("potential.xdmf") as series:
        series.write_points_cells(np.eye(4)[:, :3], [("tetra", np.array([[0, 1, 2, 3]]))])
        series.write_data(0.0, {"potential": np.zeros(4), "potential_sd": np.ones(4)})
    values = np.zeros((24, 24, 20), np.float32)
    values[10:13, 10:13, 8] = 0.75
    return [folder / "potential.xdmf", folder / "potential.h5", write_image(folder / "scar_probability.nii.gz", values)]


def contents_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
