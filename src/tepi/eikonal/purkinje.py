"""When the Purkinje network reaches the endocardium.

A real network has hundreds of junctions, so its time is a smooth field about the classical sequence, and not a few
sites. The signals are far closer to linear in that field than in the places of sites, which leaves fewer false peaks.
"""

import numpy as np

from tepi.anatomy.heart import Heart
from tepi.anatomy.onset_sites import DURRER_SITES, site_index
from tepi.anatomy.ventricles import RV_FREE_WALL, SEPTUM
from tepi.arrays import Array
from tepi.eikonal.fields import RV_HALF_ANGLE_RAD, centres, field_basis, standard_places

NETWORK_M_PER_S = 2.0
SITE_RADIUS_MM = 10.0
BASAL_HEIGHT = 0.7
"""Junctions thin out above this share of the heart's length."""


def purkinje_basis(heart: Heart, lv_nodes: Array, rv_nodes: Array) -> Array:
    """Return ms per unit of each value, as the LV's and then the RV's endocardial nodes × values.

    The first four are the classical sequence, a delay of the RV, one of its septal face, and one of the base.
    """
    wall, nodes = heart.grid.wall, np.r_[lv_nodes, rv_nodes]
    in_rv = (np.arange(len(nodes)) >= len(lv_nodes))[:, None]
    places = standard_places(wall.height[nodes], wall.angle_rad[nodes], wall.region[nodes] == RV_FREE_WALL)
    rv_centres = np.vstack([centres(0.25, 0.8 * RV_HALF_ANGLE_RAD, True), centres(0.3, 0.7 * RV_HALF_ANGLE_RAD)])
    columns = [
        np.r_[_classical_ms(heart, lv_nodes, in_lv=True), _classical_ms(heart, rv_nodes, in_lv=False)],
        in_rv,
        in_rv & (wall.region[nodes] == SEPTUM)[:, None],
        (np.maximum(wall.height[nodes] - BASAL_HEIGHT, 0) / (1 - BASAL_HEIGHT)) ** 2,
        ~in_rv * field_basis(places, centres(0.21), 0.25),
        in_rv * field_basis(places, rv_centres, 0.3),
    ]
    return np.column_stack(columns).astype(np.float32)


def _classical_ms(heart: Heart, nodes: Array, in_lv: bool) -> Array:
    """Give the time to reach these nodes of one ventricle from Durrer's sites in it."""
    points_mm = heart.grid.points_mm
    tip = heart.frame.cavity_tip_mm / heart.frame.length_mm
    endocardium = np.isin(np.arange(len(points_mm)), nodes)
    times_ms = []
    for site in (site for site in DURRER_SITES.values() if site.in_lv == in_lv):
        at_mm = points_mm[site_index(heart.grid, endocardium, site, tip)]
        way_mm = np.hypot(np.linalg.norm(points_mm[nodes] - at_mm, axis=1), SITE_RADIUS_MM) - SITE_RADIUS_MM
        times_ms.append(site.delay_ms + way_mm / NETWORK_M_PER_S)
    return np.min(times_ms, axis=0)
