"""Everything that follows from the heart's surface."""

from dataclasses import dataclass, replace

import numpy as np

from tepi.anatomy.assumed_wall import Landmarks, assumed_wall
from tepi.anatomy.cloud import even_cloud
from tepi.anatomy.fibres import helix_fibres
from tepi.anatomy.grid import fill_wall, node_volumes_mm3, spacing_for
from tepi.anatomy.segments import layers, segments
from tepi.anatomy.ventricles import Blood, Chambers, Frame, Ventricles, WallCoordinates
from tepi.arrays import Array
from tepi.errors import InputError
from tepi.settings import AnatomySettings
from tepi.surface import Surface

# Blood does not end at the valves. This share of the heart's length stands for the atria and arteries.
BLOOD_PAST_VALVES = 0.18
COARSE_GRID_NODES = 4500


@dataclass(frozen=True)
class Tissue:
    """Points that stand for the wall."""

    points_mm: Array
    volume_ml: Array
    wall: WallCoordinates
    fibres: Array
    segment: Array
    layer: Array

    @property
    def spacing_mm(self) -> float:
        return float(1000 * self.volume_ml.mean()) ** (1 / 3)


@dataclass(frozen=True)
class Heart:
    surface: Surface
    blood: Blood
    blood_to_valves: Blood
    frame: Frame
    cloud: Tissue
    """The meshfree points that results are given on."""
    grid: Tissue
    """The finer nodes that resolve the wall."""
    grid_cells: Array
    grid_spacing_mm: float
    coarse_grid: Tissue
    coarse_cells: Array
    coarse_spacing_mm: float
    wall_assumed: bool

    def coarsened(self) -> "Heart":
        """The same heart on the grid that serves for searching."""
        return replace(
            self, grid=self.coarse_grid, grid_cells=self.coarse_cells, grid_spacing_mm=self.coarse_spacing_mm
        )


def build_heart(surface: Surface, points: int, settings: AnatomySettings, landmarks: Landmarks | None = None) -> Heart:
    """`surface` is the whole wall's, or the epicardium alone."""
    chambers = Chambers(surface)
    if assumed := chambers.count == 0 and surface.is_nearly_convex:
        chambers = Chambers(surface := assumed_wall(surface, landmarks))
    if chambers.count < (1 if assumed and not landmarks else 2):
        raise InputError(
            f"the surface encloses {chambers.count} cavities. Give the closed wall of both ventricles, "
            "or the epicardium alone, with landmarks that lie at its apex, its base and its RV."
        )
    ventricles = Ventricles(chambers)

    def tissue(points_mm: Array, volume_ml: Array) -> Tissue:
        wall = ventricles.locate(points_mm)
        fibres = helix_fibres(wall, ventricles.frame, settings.endocardial_helix_deg, settings.epicardial_helix_deg)
        segment = segments(wall, ventricles.frame) if chambers.count == 2 else np.zeros(len(points_mm), np.int8)
        return Tissue(points_mm, volume_ml, wall, fibres, segment, layers(wall))

    def grid(node_count: int) -> tuple[Tissue, Array, float]:
        spacing_mm = spacing_for(surface, node_count)
        nodes_mm, cells = fill_wall(surface, ventricles.frame, spacing_mm)
        return tissue(nodes_mm, node_volumes_mm3(nodes_mm, cells) / 1000), cells, spacing_mm

    return Heart(
        surface,
        chambers.blood(BLOOD_PAST_VALVES * ventricles.frame.length_mm),
        chambers.blood(0),
        ventricles.frame,
        tissue(*even_cloud(surface, points)),
        *grid(max(settings.grid_nodes, 2 * points)),
        *grid(min(settings.grid_nodes, COARSE_GRID_NODES)),
        wall_assumed=assumed,
    )
