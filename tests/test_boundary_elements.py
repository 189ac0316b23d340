import numpy as np
import pytest
import trimesh
from scipy.special import eval_legendre

from tepi.arrays import unit
from tepi.forward.boundary_elements import Interface, lead_potentials
from tepi.surface import Surface

OUTER_MM, BULK = 100.0, 0.2


def sphere(radius_mm, subdivisions):
    return Surface.of(trimesh.creation.icosphere(subdivisions, radius_mm))


def series_potential(source_mm, directions, core_mm, core_s_per_m):
    """Legendre series for a point source between a concentric core and the insulated surface, less its mean."""
    distance = np.linalg.norm(source_mm)
    n = np.arange(1, 150)[:, None]
    reflection = n * (BULK - core_s_per_m) / (n * core_s_per_m + (n + 1) * BULK)
    # By reciprocity: the field of a surface electrode, read at the source.
    radial = (distance / OUTER_MM) ** n * (1 + reflection * (core_mm / distance) ** (2 * n + 1))
    flux = n - (n + 1) * reflection * (core_mm / OUTER_MM) ** (2 * n + 1)
    terms = (2 * n + 1) * radial / flux * eval_legendre(n, directions @ source_mm / distance)
    return terms.sum(axis=0) / (4 * np.pi * BULK * OUTER_MM)


def dipole_error(subdivisions, core_s_per_m, moment):
    core_mm = 45.0
    interfaces = [Interface(sphere(OUTER_MM, subdivisions), BULK, 0.0)]
    if core_s_per_m != BULK:
        interfaces.append(Interface(sphere(core_mm, subdivisions), core_s_per_m, BULK))
    directions = unit(np.random.default_rng(0).normal(size=(200, 3)))
    electrodes_mm, _ = interfaces[0].surface.closest(OUTER_MM * directions)
    poles_mm = np.array([11.0, 7.0, 58.0]) + 0.5 * np.outer([1, -1], moment)
    found = np.subtract(*lead_potentials(interfaces, electrodes_mm, poles_mm))
    exact = np.subtract(*(series_potential(pole, directions, core_mm, core_s_per_m) for pole in poles_mm))
    return np.std(found - exact) / np.std(exact)


@pytest.mark.parametrize("moment", [(0, 0, 1), (1, 0, 0)], ids=["radial", "tangential"])
@pytest.mark.parametrize("core_s_per_m", [BULK, 0.6, 0.04], ids=["one-sphere", "blood", "lung"])
@pytest.mark.slow
def test_dipole_in_spheres_converges_to_the_series(core_s_per_m, moment):
    coarse, middle, fine = (dipole_error(level, core_s_per_m, moment) for level in (2, 3, 4))
    print(f"errors {coarse:.4f} {middle:.4f} {fine:.4f}")
    assert middle < 0.02
    assert fine < middle / 2 < coarse / 4
