from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from tepi.anatomy.grid import fill_wall
from tepi.anatomy.ventricles import Frame
from tepi.arrays import rms
from tepi.eikonal.kernels import ALONG, LENGTH, LINKS
from tepi.eikonal.wall_graph import wall_graph
from tepi.surface import Surface


@pytest.mark.parametrize("fibre_rad, speed_ratio, spacing_mm", [(0, 1.5, 3), (0.9, 1.3, 2.5), (2.8, 2, 3.5)])
def test_shortest_paths_in_a_block_are_within_three_percent_of_the_exact_times(fibre_rad, speed_ratio, spacing_mm):
    block = Surface.of(trimesh.creation.box((80, 70, 10)))
    nodes_mm = fill_wall(block, Frame(np.zeros(3), np.eye(3), 100, 0), spacing_mm)[0]
    fibre, count = np.array([np.cos(fibre_rad), np.sin(fibre_rad), 0]), len(nodes_mm)
    wall = SimpleNamespace(outward=np.tile([0, 0, 1.0], (count, 1)), to_endocardium_mm=np.full(count, 99.0))
    grid = SimpleNamespace(points_mm=nodes_mm, fibres=np.tile(fibre, (count, 1)), wall=wall)
    targets, paths = wall_graph(SimpleNamespace(grid=grid, grid_spacing_mm=spacing_mm, surface=block))

    def time(length_mm, along_mm):
        return np.sqrt(length_mm**2 - (1 - speed_ratio**-2) * along_mm**2)

    links = time(paths[:, LENGTH], paths[:, ALONG]).ravel(), targets.ravel(), LINKS * np.arange(count + 1)
    start = np.linalg.norm(nodes_mm - [-20, -10, 0], axis=1).argmin()
    exact = time(np.linalg.norm(nodes_mm - nodes_mm[start], axis=1), (nodes_mm - nodes_mm[start]) @ fibre)
    assert rms(dijkstra(sparse.csr_array(links), indices=start) - exact) < 0.03 * rms(exact)
