import numpy as np
import pytest
from running import surface_in
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from tepi.anatomy.heart import build_heart
from tepi.formats.meshes import read_mesh
from tepi.forward.lead_basis import build_lead_basis
from tepi.forward.lead_field import build_lead_field, dipole_lead_fields, grid_transfer_mv
from tepi.forward.shape_functions import gradient_integrals, moving_least_squares
from tepi.phantoms import body
from tepi.settings import AnatomySettings, ForwardSettings
from tepi.surface import Surface


def test_a_constant_potential_gives_no_signal(body_field):
    assert np.abs(body_field.transfer_mv.sum(axis=1)).max() < 1e-9 * np.abs(body_field.transfer_mv).sum(axis=1).min()


def test_shape_functions_and_gradients_reproduce_linear_fields(heart, rng):
    slope, nodes_mm = rng.normal(size=3), heart.grid.points_mm
    gradient = np.column_stack([axis @ (nodes_mm @ slope) for axis in gradient_integrals(nodes_mm, heart.grid_cells)])
    np.testing.assert_allclose(gradient, 1000 * np.outer(heart.grid.volume_ml, slope), atol=1e-6)
    cloud, targets = rng.uniform(-1, 1, (2000, 3)), rng.uniform(-0.7, 0.7, (200, 3))
    missed = moving_least_squares(cloud, targets) @ cloud - targets
    # The ridge that steadies thin walls leaves a small bias.
    assert np.abs(missed).mean() < 0.05 * np.abs(cloud[KDTree(cloud).query(targets)[1]] - targets).mean()


@pytest.mark.slow
def test_the_lead_basis_absorbs_most_of_lungs_and_a_shift_that_it_was_not_told_of(heart, body_field):
    torso, shift_mm = body.torso(), np.array([3.0, -2, 3])
    basis = build_lead_basis(heart, body_field, torso, [], ForwardSettings())
    torso_moved, *lungs = (Surface(part.vertices_mm + shift_mm, part.faces) for part in (torso, *body.lungs()))
    true = build_lead_field(heart, torso_moved, lungs, body_field.electrodes_mm + shift_mm, ForwardSettings())

    def flat(potentials):
        integrals = gradient_integrals(heart.grid.points_mm, heart.grid_cells)
        return dipole_lead_fields(heart, integrals, potentials - potentials.mean(axis=1, keepdims=True), 10).ravel()

    stated, *errors = (flat(basis.potentials @ mixing) for mixing in basis.mixing)
    assert np.linalg.norm(stated - flat(body_field.potentials)) < 0.04 * np.linalg.norm(stated)
    wrong = flat(true.potentials) - stated
    sizes, left, *_ = np.linalg.lstsq(np.transpose(errors), wrong)
    assert left[0] < 0.2 * wrong @ wrong
    assert np.abs(sizes).max() < 3


@pytest.mark.slow
def test_signals_agree_with_ecgsim_and_need_the_blood_to(reference_data):
    folder = reference_data / "data/ecgsim-normal-male"

    def matrix(path):
        return np.fromfile(path, "<f4", offset=8).reshape(np.fromfile(path, "<i4", 2))

    wall, torso, *lungs = (
        surface_in(folder / f"model/{name}.tri") for name in ("ventricle", "thorax", "llung", "rlung")
    )
    # The matrices follow the files' order of vertices, which mesh repair does not keep.
    in_file_mm, electrodes_mm = (read_mesh(folder / f"model/{name}.tri").vertices for name in ("ventricle", "thorax"))
    source = matrix(folder / "ventricular_beats/beat1/user.source")[:, :120]
    expected = matrix(folder / "model/ventricles2Thorax.mat") @ source
    source = source[KDTree(in_file_mm).query(wall.vertices_mm)[1]]
    heart = build_heart(wall, 200, AnatomySettings())
    # The surface values, carried into the wall as a harmonic field.
    nodes_mm, cells = heart.grid.points_mm, heart.grid_cells
    on_face = wall.distance_mm(nodes_mm) < 1e-3
    nearest_mm, face = wall.closest(nodes_mm[on_face])
    corners = np.concatenate([wall.vertices_mm[wall.faces[face]], np.ones((len(face), 3, 1))], axis=2)
    weights = np.einsum("fk,fkc->fc", np.c_[nearest_mm, np.ones(len(face))], np.linalg.pinv(corners))
    potential = np.zeros((len(nodes_mm), 120))
    potential[on_face] = np.einsum("fc,fct->ft", weights, source[wall.faces[face]])
    links = sparse.csr_array((np.ones(16 * len(cells)), (np.repeat(cells, 4, 1).ravel(), np.tile(cells, 4).ravel())))
    laplacian = sparse.csgraph.laplacian(links).tocsr()[~on_face]
    potential[~on_face] = spsolve(laplacian[:, ~on_face].tocsc(), -laplacian[:, on_face] @ potential[on_face])

    def correlation(settings):
        field = build_lead_field(heart, torso, lungs, electrodes_mm, settings)
        ours = grid_transfer_mv(heart, field.potentials, settings).T @ potential
        return np.corrcoef((ours - ours.mean(axis=0)).ravel(), (expected - expected.mean(axis=0)).ravel())[0, 1]

    isotropic = ForwardSettings(along_fibre_s_per_m=0.1, across_fibre_s_per_m=0.1)
    assert correlation(isotropic) >= 0.97
    assert correlation(isotropic.model_copy(update={"blood_s_per_m": isotropic.bulk_s_per_m})) < 0.9
