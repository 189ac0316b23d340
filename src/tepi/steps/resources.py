"""What each step asks of the machine."""

from tepi.settings import Settings

BASE_MEMORY_MB = 1200


def memory_mb(step: str, settings: Settings) -> int:
    if step == "estimate" and settings.estimator == "ukf":
        # The covariance and twice as many sigma points.
        return BASE_MEMORY_MB + 3 * settings.points**2 * (4 if settings.precision == "float32" else 8) // 10**6
    return BASE_MEMORY_MB + settings.points // 10


def runtime_min(step: str, settings: Settings) -> int:
    if step == "estimate" and settings.estimator == "ukf":
        return 10 + round(10 * (settings.points / 2000) ** 3)
    return 10 + settings.points // 1000


def threads(step: str, cores: int, subjects: int) -> int:
    """Jobs side by side use cores better than threads do, so a job gets only the cores that no other could use."""
    return max(cores // max(subjects, 1), 1) if step in ("transfer", "model", "estimate") else 1
