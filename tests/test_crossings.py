import numpy as np
import pytest
import trimesh
from scipy import ndimage

from tepi.anatomy.crossings import enclosed
from tepi.anatomy.voxels import Voxels, dilated
from tepi.surface import Surface


@pytest.mark.parametrize("missing_faces", [0, 3])
def test_points_and_voxels_in_a_torus_are_those_of_its_equation(rng, missing_faces):
    mesh = trimesh.creation.torus(30, 10, 96, 48)
    torus = Surface(np.array(mesh.vertices), rng.permutation(mesh.faces)[missing_faces:])
    voxels, points_mm = Voxels.around(torus.vertices_mm, 1.25), rng.uniform(-50, 50, (50_000, 3))
    for at_mm, found in ((points_mm, enclosed(torus, points_mm)), (voxels.centres_mm(), voxels.inside(torus).ravel())):
        depth_mm = 10 - np.hypot(np.hypot(*at_mm[:, :2].T) - 30, at_mm[:, 2])
        clear = np.abs(depth_mm) > 0.1
        np.testing.assert_array_equal(found[clear], depth_mm[clear] > 0)


def test_a_box_whose_edges_lie_on_the_rays_has_its_own_volume():
    box = Surface.of(trimesh.creation.box((8, 6, 4)))
    assert Voxels(np.full(3, -10.0), 1.0, (21, 21, 21)).inside(box).sum() == 8 * 6 * 4


@pytest.mark.parametrize("corners", [False, True])
def test_dilation_equals_scipys(rng, corners):
    mask, reach = rng.random((9, 12, 7)) < 0.03, ndimage.generate_binary_structure(3, 3 if corners else 1)
    np.testing.assert_array_equal(dilated(mask, corners), ndimage.binary_dilation(mask, reach))
