"""Coupling between cloud points, calibrated so that waves travel at the speeds that were asked for.

Points lie several times farther apart than a wavefront is wide, so a discretised diffusion tensor would not give
its nominal speeds. Instead a link's strength runs from one value across fibres to another along them, and the two
values are found by timing plane waves in a block of points of the same spacing.
"""

from dataclasses import fields
from functools import cache

import numpy as np
import trimesh
from scipy import optimize, sparse
from scipy.spatial import KDTree

from tepi.anatomy.cloud import even_cloud
from tepi.arrays import Array, unit
from tepi.errors import InputError
from tepi.kalman.aliev_panfilov import AlievPanfilov, Kinetics
from tepi.kalman.settings import ModelSettings
from tepi.surface import Surface

NEIGHBOURS = 11
ALIGNMENT_POWER = 6
BLOCK_POINTS_ACROSS = 13
SPEED_TOLERANCE = 0.1


def kinetics_of(settings: ModelSettings) -> Kinetics:
    return Kinetics(**settings.model_dump(include={field.name for field in fields(Kinetics)}))


def couple(points_mm: Array, fibres: Array, along: float, across: float) -> sparse.csr_array:
    """Return symmetric, non-negative link strengths per model time unit."""
    count = len(points_mm)
    distance_mm, nearest = KDTree(points_mm).query(points_mm, NEIGHBOURS + 1)
    distance_mm = distance_mm[:, 1:]
    nearest = nearest[:, 1:]
    # Shares make a point on a face, which has fewer close neighbours, as well connected as one inside.
    share = distance_mm**-3 / np.sum(distance_mm**-3, axis=1, keepdims=True)
    alignment = np.einsum("pnk,pk->pn", unit(points_mm[nearest] - points_mm[:, None]), fibres) ** ALIGNMENT_POWER
    strength = share * (across + (along - across) * alignment)
    links = sparse.csr_array((strength.ravel(), nearest.ravel(), np.arange(count + 1) * NEIGHBOURS), (count, count))
    return sparse.csr_array((links + links.T) / 2)


def calibrated_coupling(
    points_mm: Array, fibres: Array, spacing_mm: float, settings: ModelSettings
) -> sparse.csr_array:
    return couple(points_mm, fibres, *_strengths(spacing_mm, settings))


@cache
def _strengths(spacing_mm: float, settings: ModelSettings) -> tuple[float, float]:
    block = Surface.of(trimesh.creation.box(np.full(3, BLOCK_POINTS_ACROSS * spacing_mm)))
    points_mm, _ = even_cloud(block, BLOCK_POINTS_ACROSS**3)
    # Oblique to the faces, beside which the points line up in sheets.
    axes = np.linalg.qr([[3.0, 1, 0], [2, -2, 1], [1, 1, 3]])[0].T
    wanted = np.array([settings.along_fibre_m_per_s, settings.across_fibre_m_per_s])

    def misses(log_strengths: Array) -> Array:
        coupling = couple(points_mm, np.broadcast_to(axes[0], points_mm.shape), *np.exp(log_strengths))
        return np.array([_plane_wave_speed(points_mm @ axis, coupling, settings) for axis in axes[:2]]) / wanted - 1

    guess = np.array([2.0, 1.0]) + np.log(wanted / spacing_mm * settings.time_unit_ms)
    fit = optimize.least_squares(lambda change: misses(guess + change - 4), [4.0, 4.0], diff_step=0.01, xtol=1e-3)
    if np.abs(fit.fun).max() > SPEED_TOLERANCE:
        raise InputError(
            f"Points {spacing_mm:.1f} mm apart cannot conduct at {wanted[0]} m/s along fibres and {wanted[1]} m/s "
            "across them. Use more points, or raise model.across_fibre_m_per_s."
        )
    along, across = np.exp(guess + fit.x - 4)
    return float(along), float(across)


def _plane_wave_speed(position_mm: Array, coupling: sparse.csr_array, settings: ModelSettings) -> float:
    start_mm, end_mm = np.quantile(position_mm, [0.15, 0.9])
    step_ms = 0.5
    steps = int(1.5 * (end_mm - start_mm) / settings.across_fibre_m_per_s / step_ms)
    stimulus_start_ms = np.where(position_mm < start_mm, 0, np.inf)
    beat = AlievPanfilov(coupling, stimulus_start_ms, step_ms, kinetics_of(settings)).run(steps)
    # The time spent below the plateau varies smoothly with the coupling, as a crossing time would not.
    arrival_ms = step_ms * np.sum(1 - np.clip(np.maximum.accumulate(beat) / 0.8, 0, 1), axis=0)
    passed = (position_mm > start_mm + 0.15 * (end_mm - start_mm)) & (position_mm < end_mm)
    return float(1 / max(np.polyfit(position_mm[passed], arrival_ms[passed], 1)[0], 1e-3))
