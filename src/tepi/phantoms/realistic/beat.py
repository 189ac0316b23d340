"""One reaction-diffusion beat of a random person, and what leads record of it."""

from dataclasses import dataclass

import numpy as np

from tepi.anatomy.ventricles import SEPTUM
from tepi.arrays import Array
from tepi.forward.lead_field import ACTION_POTENTIAL_MV
from tepi.phantoms.realistic import monodomain
from tepi.phantoms.realistic.muscle import Muscle, conductance

DURATION_MS = 520
FAST_LAYER_MM = 1.5
BORDER_CONDUCTIVITY = 0.4


@dataclass(frozen=True)
class TrueBeat:
    potential: Array
    """Milliseconds × voxels."""
    sources: Array
    """Sparse, voxels × voxels. With the lead potentials on one side and the potential on the other, it gives mV."""

    def signals_mv(self, lead_potentials: Array) -> Array:
        return self.potential @ (self.sources @ lead_potentials)


def true_beat(muscle: Muscle, stimulus_ms: Array, scar: Array, dead: Array, person: int) -> TrueBeat:
    """Beats of one `person` share their healthy tissue."""
    rng, wall = np.random.default_rng(person), muscle.wall
    coupled = np.select([dead, scar], [0, BORDER_CONDUCTIVITY], 1)
    uneven = np.exp(0.07 * muscle.noise(20, rng))
    fast = 1 + rng.uniform(0, 0.5) * ((wall.to_endocardium_mm < FAST_LAYER_MM) | muscle.endocardium)
    along_m_per_s = rng.uniform(0.68, 0.85)
    speeds = along_m_per_s * uneven, rng.uniform(0.5, 0.65) * uneven * fast, rng.uniform(0.45, 0.65) * uneven
    diffusion = conductance(muscle, *(coupled * monodomain.diffusivity_mm2_per_ms(speed) for speed in speeds))
    outer = np.where(wall.region == SEPTUM, rng.uniform(0, 1) * wall.depth, wall.depth)
    outer = np.where(muscle.endocardium & (wall.region != SEPTUM), 0, outer)
    duration_ms = rng.uniform(250, 300) - rng.uniform(20, 70) * outer + rng.normal(-10, 20) * (wall.height - 0.5)
    duration_ms += 8 * muscle.noise(25, rng) + rng.normal(10, 25) * scar
    notch_per_ms = rng.uniform(0, 1.1) * (0.15 + 0.85 * (outer > 0.5))
    cells = monodomain.Cells(monodomain.closing_ms(duration_ms), notch_per_ms, np.where(dead, np.inf, stimulus_ms))
    across_s_per_m = 0.06 * coupled
    intracellular = conductance(muscle, rng.uniform(1.2, 3.5) * across_s_per_m, 1.2 * across_s_per_m, across_s_per_m)
    sources = intracellular * np.float32(-ACTION_POTENTIAL_MV * muscle.voxels.spacing_mm**3)
    return TrueBeat(monodomain.potentials(diffusion, cells, DURATION_MS), sources)
