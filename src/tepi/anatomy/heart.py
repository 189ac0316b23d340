"""Everything that follows from the heart's surface."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from tepi.anatomy.assumed_wall import Landmarks, assumed_wall
from tepi.anatomy.cloud import even_cloud
from tepi.anatomy.fibres import helix_fibres
from tepi.anatomy.grid import fill_wall, node_volumes_mm3, spacing_for
from tepi.anatomy.segments import layers, segments
from tepi.anatomy.ventricles import Blood, Chambers, Frame, Ventricles, WallCoordinates
from tepi.arrays import Array, unit
from tepi.errors import InputError
from tepi.setting_groups import AnatomySettings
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
    """The wall may be assumed in whole, or in that the RV is missing."""
    notes: list[str]

    def coarsened(self) -> "Heart":
        """The same heart on the grid that serves for searching."""
        return replace(
            self, grid=self.coarse_grid, grid_cells=self.coarse_cells, grid_spacing_mm=self.coarse_spacing_mm
        )


def find_ventricles(surface: Surface, landmarks: Landmarks | None) -> tuple[Chambers, Ventricles, list[str]]:
    """`surface` is the whole wall's, the LV's alone, or the epicardium. The notes say what had to be assumed."""
    chambers, notes = Chambers(surface), []
    bare = chambers.count == 0 and surface.is_nearly_convex
    if bare:
        chambers = Chambers(assumed_wall(surface, landmarks))
        notes.append("Only the epicardium was given, so the wall inside it was assumed.")
    if chambers.count < (2 if bare and landmarks else 1):
        raise InputError(
            f"the surface encloses {chambers.count} cavities. Give the closed wall of the ventricles, "
            "or the epicardium alone, with landmarks that lie at its apex, its base and its RV."
        )
    if chambers.count == 1 and not bare:
        notes.append("The wall has one cavity, so it was taken as the LV alone. The RV's signals are not modelled.")
    return chambers, Ventricles(chambers, landmarks.rv_mm if landmarks else None), notes


def build_heart(
    surface: Surface,
    points: int,
    settings: AnatomySettings,
    landmarks: Landmarks | None = None,
    fibres: tuple[Array, Array] | None = None,
) -> Heart:
    """`fibres` are positions in mm and directions."""
    chambers, ventricles, notes = find_ventricles(surface, landmarks)
    surface = chambers.wall
    measured = KDTree(fibres[0]) if fibres else None

    def tissue(points_mm: Array, volume_ml: Array) -> Tissue:
        wall = ventricles.locate(points_mm)
        along = helix_fibres(wall, ventricles.frame, settings.endocardial_helix_deg, settings.epicardial_helix_deg)
        if fibres and measured:
            along = unit(fibres[1][measured.query(points_mm)[1]])
        oriented = chambers.count == 2 or landmarks
        segment = segments(wall, ventricles.frame) if oriented else np.zeros(len(points_mm), np.int8)
        return Tissue(points_mm, volume_ml, wall, along, segment, layers(wall))

    def grid(node_count: int) -> tuple[Tissue, Array, float]:
        spacing_mm = spacing_for(surface, node_count)
        nodes_mm, cells = fill_wall(surface, ventricles.frame, spacing_mm)
        return tissue(nodes_mm, node_volumes_mm3(nodes_mm, cells) / 1000), cells, spacing_mm

    fine, fine_cells, fine_spacing_mm = grid(max(settings.grid_nodes, 2 * points))
    coarse, coarse_cells, coarse_spacing_mm = grid(min(settings.grid_nodes, COARSE_GRID_NODES))
    return Heart(
        surface=surface,
        blood=chambers.blood(BLOOD_PAST_VALVES * ventricles.frame.length_mm),
        blood_to_valves=chambers.blood(0),
        frame=ventricles.frame,
        cloud=tissue(*even_cloud(surface, points)),
        grid=fine,
        grid_cells=fine_cells,
        grid_spacing_mm=fine_spacing_mm,
        coarse_grid=coarse,
        coarse_cells=coarse_cells,
        coarse_spacing_mm=coarse_spacing_mm,
        wall_assumed=bool(notes),
        notes=notes,
    )
