"""The settings of the joint estimator."""

from pydantic import Field

from tepi.eikonal.settings import EikonalSettings
from tepi.setting_groups import Group


class InversionSettings(Group):
    centres: int = Field(800, ge=16, le=10_000)
    """Places at which viability is free. Broader patterns and conductivity add three eighths as many values."""
    iterations: int = Field(4, ge=1, le=50)
    """Updates from the whole recording. Each runs two beats for every value."""


class JointSettings(EikonalSettings):
    joint: InversionSettings = InversionSettings()
