"""The reaction-diffusion phantom's front and duration, against what its equations give in closed form."""

import numpy as np
import pytest
from scipy import sparse

from tepi.phantoms.realistic import monodomain


@pytest.mark.parametrize("speed_m_per_s, duration_ms", [(0.4, 220), (0.7, 300)])
def test_a_cable_conducts_at_nagumos_speed_and_stays_excited_as_long_as_asked(speed_m_per_s, duration_ms):
    place_mm = np.arange(0, 40, 0.25)
    slope = sparse.csr_array(np.diff(np.eye(len(place_mm)), axis=0) / 0.25)
    conductance = sparse.csr_array(monodomain.diffusivity_mm2_per_ms(speed_m_per_s) * slope.T @ slope, dtype=np.float32)
    closing_ms = monodomain.closing_ms(np.full(len(place_mm), duration_ms))
    cells = monodomain.Cells(closing_ms, 0 * place_mm, np.where(place_mm < 3, 1, np.inf))
    activation_ms, apd_ms = monodomain.activation_and_duration_ms(monodomain.potentials(conductance, cells, 480))
    middle = slice(40, 120)
    assert np.polyfit(activation_ms[middle], place_mm[middle], 1)[0] == pytest.approx(speed_m_per_s, rel=0.1)
    assert apd_ms[middle] == pytest.approx(duration_ms, rel=0.15)
