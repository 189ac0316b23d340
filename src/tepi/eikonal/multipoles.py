"""The multipoles of a heart, in its own frame and size. An error that is measured in them holds for any geometry."""

import numpy as np
from scipy import linalg
from scipy.special import sph_harm_y

from tepi.anatomy.heart import Heart
from tepi.arrays import Array, rms

DEGREES = range(1, 5)
"""They give 24 multipoles, which is enough to reach every channel of a map."""


def multipole_signals(heart: Heart, lead_potentials: Array) -> Array:
    """Return what each lead records of each multipole, as multipoles × leads, scaled to a norm of 1.

    By reciprocity these are the coefficients of the leads' potentials on the grid, in solid harmonics.
    """
    places_mm = heart.frame.local_mm(heart.grid.points_mm)
    x, y, z = (places_mm - places_mm.mean(axis=0)).T
    radius_mm = np.sqrt(x**2 + y**2 + z**2)
    polar, azimuth, radius = np.arccos(z / radius_mm), np.arctan2(y, x), radius_mm / rms(radius_mm)
    harmonics = [np.ones(len(radius))]
    for degree in DEGREES:
        # Each then has a gradient of the same mean square, on the unit sphere.
        size = radius**degree / np.sqrt(degree * (2 * degree + 1))
        zonal, *others = (size * sph_harm_y(degree, order, polar, azimuth) for order in range(degree + 1))
        harmonics += [zonal.real, *np.sqrt(2) * np.real(others), *np.sqrt(2) * np.imag(others)]
    signals = linalg.lstsq(np.transpose(harmonics), lead_potentials)[0][1:]
    return signals / np.linalg.norm(signals)
