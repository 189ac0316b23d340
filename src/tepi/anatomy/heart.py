"""Everything that follows from the heart's surface."""

from dataclasses import dataclass

import numpy as np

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
    wall_assumed: bool


def build_heart(surface: Surface, points: int, settings: AnatomySettings) -> Heart:
    chambers = Chambers(surface)
    if chambers.count < 2:
        raise InputError(
            f"the surface encloses {chambers.count} cavities. Give the closed wall of both ventricles, "
            "with its epicardium and both endocardia."
        )
    ventricles = Ventricles(chambers)

    def tissue(points_mm: Array, volume_ml: Array) -> Tissue:
        wall = ventricles.locate(points_mm)
        fibres = helix_fibres(wall, ventricles.frame, settings.endocardial_helix_deg, settings.epicardial_helix_deg)
        segment = segments(wall, ventricles.frame) if chambers.count == 2 else np.zeros(len(points_mm), np.int8)
        return Tissue(points_mm, volume_ml, wall, fibres, segment, layers(wall))

    spacing_mm = spacing_for(surface, max(settings.grid_nodes, 2 * points))
    nodes_mm, cells = fill_wall(surface, ventricles.frame, spacing_mm)
    return Heart(
        surface=surface,
        blood=chambers.blood(BLOOD_PAST_VALVES * ventricles.frame.length_mm),
        blood_to_valves=chambers.blood(0),
        frame=ventricles.frame,
        cloud=tissue(*even_cloud(surface, points)),
        grid=tissue(nodes_mm, node_volumes_mm3(nodes_mm, cells) / 1000),
        grid_cells=cells,
        grid_spacing_mm=spacing_mm,
        wall_assumed=False,
    )
