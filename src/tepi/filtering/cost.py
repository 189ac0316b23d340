"""What one pass of a filter over a beat costs. docs/cluster.md says what the figures rest on."""

from tepi.setting_groups import CommonSettings

USUAL_BEAT_MS = 450
USUAL_POINTS = 2000
USUAL_RANK = 48


def steps_in_beat(settings: CommonSettings) -> float:
    return USUAL_BEAT_MS / settings.signals.step_ms


def number_mb(settings: CommonSettings) -> float:
    """Return the size of one of the filter's numbers."""
    return 4e-6 if settings.precision == "float32" else 8e-6


def grid_nodes(settings: CommonSettings) -> int:
    return max(settings.anatomy.grid_nodes, 2 * settings.points)


def full_rank_core_s(settings: CommonSettings, passes: float) -> float:
    size = settings.points / USUAL_POINTS
    return passes * _single_precision_steps(settings) * (0.3 * size**3 + 0.1 * size**2)


def reduced_rank_core_s(settings: CommonSettings, rank: int, passes: float = 1) -> float:
    step_s = 0.009 * settings.points / USUAL_POINTS * max(rank / USUAL_RANK, 1) ** 2
    return 3 + passes * _single_precision_steps(settings) * step_s


def working_memory_mb(settings: CommonSettings, rank: int) -> float:
    """Return the memory of the geometry and of the filtered beat. A full covariance comes on top."""
    geometry_mb = 0.024 * grid_nodes(settings)
    return geometry_mb + 12 * number_mb(settings) * settings.points * (steps_in_beat(settings) + rank)


def potential_disk_mb(settings: CommonSettings) -> float:
    """Return the size of the potential and its standard deviation, which are stored in single precision."""
    return 8e-6 * settings.points * steps_in_beat(settings)


def _single_precision_steps(settings: CommonSettings) -> float:
    """A step in double precision takes as long as two in single."""
    return steps_in_beat(settings) * (2 if settings.precision == "float64" else 1)
