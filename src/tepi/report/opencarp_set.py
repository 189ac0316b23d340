"""A result as the files from which openCARP can simulate it: mesh, fibres, tags and onset sites."""

import itertools
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from tepi.anatomy.ventricles import RV_FREE_WALL, SEPTUM
from tepi.anatomy.voxels import Voxels
from tepi.arrays import Array, unit
from tepi.errors import InputError
from tepi.formats.atomic import PARTIAL
from tepi.report.mesh_maps import NEIGHBOURS, interpolated
from tepi.results.files import read_result
from tepi.results.result import Result
from tepi.surface import Surface

MUSCLE, FAST_LAYER, BORDER, CORE = 1, 2, 3, 4
# Factors on openCARP's own conductivity. They are a place to start, and were not fitted.
REGIONS = {MUSCLE: ("muscle", 1), FAST_LAYER: ("fast_layer", 6), BORDER: ("border", 0.2), CORE: ("core", 1e-6)}
FAST_LAYER_DEPTH = 0.2
MOST_CUBES, COARSEST_MM = 6_000_000, 3.0
SITES_APART_MM, SITE_RADIUS_MM, MOST_SITES = 10.0, 2.0, 30
UM_PER_MM = 1000


def export_opencarp(path: Path, folder: Path, edge_mm: float) -> str:
    """These formats cannot be marked as TEPI's, so the folder must be new. It appears whole or not at all."""
    if folder.is_symlink() or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
        raise InputError(f"{folder} exists already, and is left as it is. Name a new folder for --opencarp.")
    result = read_result(path).from_qrs_onset()
    finest_mm = np.cbrt(1000 * result["volume_ml"].sum() / MOST_CUBES)
    if not finest_mm <= edge_mm <= COARSEST_MM:
        raise InputError(
            f"--edge-mm is {edge_mm:g}. For this heart, give from {finest_mm + 0.005:.2f} to {COARSEST_MM:g}."
        )
    nodes_mm, cubes = cubes_in(Surface(result["heart/vertices_mm"], result["heart/faces"]), edge_mm)
    tags, fibres = _tissue(result, nodes_mm[cubes[:, 0]] + edge_mm / 2)
    splits, sites, nodes = _tetrahedra_of_a_cube(), onset_sites(result), KDTree(nodes_mm)
    elements = pd.DataFrame(cubes[:, splits].reshape(-1, 4)).assign(tag=np.repeat(tags, len(splits)))
    elements.insert(0, "kind", "Tt")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=PARTIAL) as scratch:
        (new := Path(scratch, "set")).mkdir()
        _write(new / "heart.pts", [len(nodes_mm)], pd.DataFrame(np.round(UM_PER_MM * nodes_mm, 1)))
        _write(new / "heart.elem", [len(elements)], elements)
        lines = "".join("{:.4f} {:.4f} {:.4f}\n".format(*own) * len(splits) for own in fibres.tolist())
        (new / "heart.lon").write_text(f"1\n{lines}")
        times_ms = np.nan_to_num(interpolated(result, result["activation_ms"], nodes_mm), nan=-1)
        _write(new / "activation.dat", [], pd.DataFrame(times_ms.round(1)))
        for number, (site_mm, _) in enumerate(sites):
            own = nodes.query_ball_point(
                nodes_mm[nodes.query(site_mm)[1]], max(SITE_RADIUS_MM, edge_mm), return_sorted=True
            )
            _write(new / f"onset{number}.vtx", [len(own), "intra"], pd.DataFrame(own))
        (new / "heart.par").write_text(_parameters(np.unique(tags).tolist(), [delay_ms for _, delay_ms in sites]))
        new.replace(folder)
    scar = "" if result.is_decided else " The scar is undetermined, so none is tagged."
    return f"Wrote {folder}: {len(nodes_mm):,} nodes, {len(elements):,} tetrahedra and {len(sites)} onset sites.{scar}"


def cubes_in(wall: Surface, edge_mm: float) -> tuple[Array, Array]:
    """Return nodes, and the eight corners of each cube of the largest piece whose cubes join by their faces."""
    voxels = Voxels.around(wall.vertices_mm, edge_mm)
    pieces = ndimage.label(voxels.inside(wall))[0]
    index = np.argwhere(pieces == np.bincount(pieces[pieces > 0]).argmax())
    steps = np.ravel_multi_index(tuple(np.indices((2, 2, 2)).reshape(3, -1)), voxels.shape)
    firsts = np.ravel_multi_index(tuple(index.T), voxels.shape)
    used, cubes = np.unique(np.add.outer(firsts, steps), return_inverse=True)
    nodes_mm = voxels.corner_mm + edge_mm * (np.column_stack(np.unravel_index(used, voxels.shape)) - 0.5)
    return nodes_mm, cubes.reshape(-1, 8).astype(np.int32)


def _tetrahedra_of_a_cube() -> Array:
    """Kuhn's six follow the edges from one corner to the opposite one, so that neighbouring cubes conform."""
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    paths = [np.cumsum([0, *steps]) for steps in itertools.permutations((4, 2, 1))]
    return np.array([path if np.linalg.det(corners[path[1:]]) > 0 else path[[1, 0, 2, 3]] for path in paths])


def _tissue(result: Result, centres_mm: Array) -> tuple[Array, Array]:
    apart_mm, nearest = KDTree(result["points_mm"]).query(centres_mm, NEIGHBOURS)
    around = result["fibres"][nearest]
    # A fibre has no sense, so neighbours are first turned the same way.
    weights = np.sign(np.sum(around * around[:, :1], axis=2)) / (apart_mm**2 + 0.01)
    depth, region = interpolated(result, result["depth"], centres_mm), result["region"][nearest[:, 0]]
    from_blood = np.where(region == SEPTUM, np.minimum(depth, 1 - depth), depth)
    by_blood = from_blood < np.where(region == RV_FREE_WALL, 2, 1) * FAST_LAYER_DEPTH
    scar, core = result["scar"][nearest[:, 0]], result.get("scar_core", result["scar"])[nearest[:, 0]]
    tags = np.select([core, scar, by_blood], [CORE, BORDER, FAST_LAYER], MUSCLE)
    return tags, unit(np.sum(weights[..., None] * around, axis=1))


def onset_sites(result: Result) -> list[tuple[Array, float]]:
    """Return the places that activate before all the tissue around them, each with its delay after the first."""
    if "pacing_sites_mm" in result:
        return list(zip(result["pacing_sites_mm"], result["pacing_delays_ms"].tolist()))
    if result.get("rhythm") in ("paced", "ectopic"):
        return [(result["origin_mm"], 0.0)]
    points_mm, times_ms = result["points_mm"], np.where(result["scar"], np.nan, result["activation_ms"])
    around = KDTree(points_mm).query_ball_point(points_mm, SITES_APART_MM)
    first = [point for point, own in enumerate(around) if times_ms[point] <= np.fmin.reduce(times_ms[own])]
    first = sorted(first, key=times_ms.__getitem__)[:MOST_SITES]
    return [(points_mm[point], float(times_ms[point] - times_ms[first[0]])) for point in first]


def _parameters(tags: list[int], delays_ms: list[float]) -> str:
    lines = ["# Written by TEPI. In this folder, run: openCARP +F heart.par", 'meshname = "heart"', 'simID = "beat"']
    lines += ["tend = 500", "num_imp_regions = 1", 'imp_region[0].im = "tenTusscherPanfilov"']
    lines += ["# These factors are a place to start. Tune them until the beat matches activation.dat."]
    lines += [f"num_gregions = {len(tags)}"]
    for number, tag in enumerate(tags):
        name, factor = REGIONS[tag]
        own = {"name": f'"{name}"', "num_IDs": 1, "ID[0]": tag, "g_mult": factor}
        lines += [f"gregion[{number}].{key} = {value}" for key, value in own.items()]
    lines += [f"num_stim = {len(delays_ms)}"]
    for number, delay_ms in enumerate(delays_ms):
        own = {"crct.type": 0, "elec.vtx_file": f'"onset{number}.vtx"', "pulse.strength": 250}
        own |= {"ptcl.start": round(delay_ms, 1), "ptcl.duration": 2}
        lines += [f"stim[{number}].{key} = {value}" for key, value in own.items()]
    return "\n".join(lines) + "\n"


def _write(path: Path, head: list[object], rows: pd.DataFrame) -> None:
    with path.open("w", newline="") as file:
        file.writelines(f"{line}\n" for line in head)
        rows.to_csv(file, sep=" ", header=False, index=False, lineterminator="\n")
