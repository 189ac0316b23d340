import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tepi.anatomy.assumed_wall import Landmarks
from tepi.anatomy.heart import build_heart
from tepi.anatomy.repair import closed_surface
from tepi.anatomy.ventricles import RV_FREE_WALL, SEPTUM
from tepi.errors import InputError
from tepi.phantoms import body
from tepi.settings import AnatomySettings
from tepi.surface import Surface

SMALL = AnatomySettings(grid_nodes=3000)


def upright_mm(points_mm):
    """In the phantom's own frame: the RV lies towards +x, the base at z = 0, and so anterior is +y."""
    return body.HEART_POSE.inv().apply(points_mm - body.HEART_BASE_MM)


def bowl():
    """An epicardium that is open at the base, with its triangles wound at random."""
    ball = trimesh.creation.icosphere(4)
    faces = ball.faces[ball.triangles_center[:, 2] < 0]
    flipped = np.random.default_rng(0).random(len(faces)) < 0.5
    return ball.vertices * [52, 40, 85], np.where(flipped[:, None], faces[:, ::-1], faces)


def test_segments_lie_where_the_aha_puts_them(heart):
    cloud = heart.cloud
    assert set(cloud.segment) == set(range(1, 27))
    centre = {s: upright_mm(cloud.points_mm[cloud.segment == s]).mean(axis=0) for s in range(1, 27)}
    for segment, angle_deg in {7: 90, 8: 30, 9: -30, 10: -90, 11: -150, 12: 150}.items():
        assert np.degrees(np.arctan2(centre[segment][1], centre[segment][0])) == pytest.approx(angle_deg, abs=10)
    assert centre[1][2] > centre[7][2] > centre[13][2] > centre[17][2]
    assert centre[19][0] > 45


def test_fibres_turn_from_a_right_handed_helix_to_a_left_handed_one(heart):
    wall, points_mm = heart.grid.wall, upright_mm(heart.grid.points_mm)
    fibres = body.HEART_POSE.inv().apply(heart.grid.fibres)
    turning = (points_mm[:, 0] * fibres[:, 1] - points_mm[:, 1] * fibres[:, 0]) * fibres[:, 2]
    lateral = (points_mm[:, 0] < -10) & (np.abs(points_mm[:, 2] + 35) < 20)
    assert (turning[lateral & (wall.depth < 0.3)] > 0).all()
    assert (turning[lateral & (wall.depth > 0.7)] < 0).all()


def test_the_cloud_is_even_and_fills_the_wall(heart):
    cloud = heart.cloud
    gap_mm = KDTree(cloud.points_mm).query(cloud.points_mm, 2)[0][:, 1]
    assert gap_mm.std() < 0.15 * gap_mm.mean()
    assert heart.surface.contains(cloud.points_mm).all()
    assert heart.grid.volume_ml.sum() == pytest.approx(cloud.volume_ml.sum(), rel=0.04)


@pytest.mark.slow
def test_the_frame_of_the_file_does_not_matter(heart):
    turn = Rotation.random(random_state=3)
    other = build_heart(Surface(turn.apply(heart.surface.vertices_mm) + 300, heart.surface.faces), 800, SMALL)
    nearest = KDTree(other.grid.points_mm).query(turn.apply(heart.cloud.points_mm) + 300)[1]
    assert np.diag(other.frame.axes @ turn.apply(heart.frame.axes).T).min() > np.cos(np.radians(4))
    assert np.mean(other.grid.segment[nearest] == heart.cloud.segment) > 0.85


@pytest.mark.slow
def test_an_epicardium_alone_gets_one_wall_and_no_segments():
    heart = build_heart(closed_surface(*bowl()), 400, SMALL)
    assert heart.wall_assumed
    assert not heart.cloud.segment.any()
    assert heart.frame.axes[2, 2] > 0.97
    assert not heart.surface.contains(np.array([[0, 0, -3.0], [0, 0, -40]])).any()


@pytest.mark.slow
def test_landmarks_give_it_two_ventricles_with_the_rv_where_they_say():
    marks = Landmarks(np.array([0, 0, -85.0]), np.zeros(3), np.array([-48.0, 0, -25]))
    heart = build_heart(closed_surface(*bowl()), 800, SMALL, marks)
    x_mm, region = heart.cloud.points_mm[:, 0], heart.cloud.wall.region
    assert set(heart.cloud.segment) == set(range(1, 27))
    assert x_mm[region == RV_FREE_WALL].mean() < x_mm[region == SEPTUM].mean() < 0


@pytest.mark.slow
def test_landmarks_in_another_frame_are_refused():
    marks = Landmarks(np.array([0, 0, 215.0]), np.array([0, 0, 300.0]), np.array([-48.0, 0, 275]))
    with pytest.raises(InputError, match="landmark lies far outside"):
        build_heart(closed_surface(*bowl()), 400, SMALL, marks)


def test_a_wall_with_a_wide_hole_is_not_taken_for_a_bowl(heart):
    wall = heart.surface
    kept = upright_mm(wall.vertices_mm[wall.faces].mean(axis=1))[:, 0] > -27
    with pytest.raises(InputError, match="surface is open"):
        closed_surface(wall.vertices_mm, wall.faces[kept])
