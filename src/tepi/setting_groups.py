"""The settings that every estimator has, each with its default, its bounds and what it means."""

from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError


class Group(BaseModel):
    """A frozen set of settings. The docstring under each field is its help text."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, str):
            # A choice may be typed in any letter case. Free text, such as a lead's name, keeps its own.
            return value.strip().casefold() if get_origin(annotation) is Literal else value.strip()
        # YAML reads `yes`, `no`, `on` and `off` as booleans, which would otherwise pass as 1 and 0.
        if isinstance(value, bool) and {int, float} & {annotation, *get_args(annotation)}:
            raise PydanticCustomError("number_type", "Input should be a number, not yes or no")
        return value


class AnatomySettings(Group):
    grid_nodes: int = Field(12_000, ge=2_000, le=200_000)
    """About how many nodes the fine grid has; at least twice `points`."""
    endocardial_helix_deg: float = Field(60.0, ge=-90, le=90)
    """Fibre angle at the endocardium."""
    epicardial_helix_deg: float = Field(-60.0, ge=-90, le=90)
    """Fibre angle at the epicardium."""


class ForwardSettings(Group):
    bulk_s_per_m: float = Field(0.2, gt=0)
    """Conductivity of the torso and of the wall as a whole."""
    blood_s_per_m: float = Field(0.6, gt=0)
    """Conductivity of the blood pools in a torso. The bulk value leaves them out."""
    lung_s_per_m: float = Field(0.04, gt=0)
    """Conductivity of the lungs, where the sheet gives them."""
    along_fibre_s_per_m: float = Field(0.1, gt=0)
    """Intracellular conductivity along fibres."""
    across_fibre_s_per_m: float = Field(0.03, gt=0)
    """Intracellular conductivity across fibres."""
    surroundings: Literal["auto", "isolated", "chest"] = "auto"
    """For electrograms: `isolated`, or in a closed `chest`, as `auto` takes for endocardial ones."""
    electrode_error_mm: float = Field(0.0, ge=0, le=30)
    """For noise studies: each electrode is misplaced at random, with this standard deviation along each axis."""
    electrode_error_seed: int = Field(0, ge=0)
    """Seed of that misplacement. Each needs a geometry of its own."""


class SignalSettings(Group):
    step_ms: float = Field(1.0, ge=0.25, le=4)
    """Time step of the analysis. Recordings are resampled to it."""
    withheld_share: float = Field(0.0, ge=0, le=0.5)
    """Share of the leads kept from the estimator, to test its prediction on."""
    alignment_lead: str = Field("III", pattern=r"^[\w-]+$")
    """The surface lead on which a catheter map's beats are aligned."""
    added_noise_share: float = Field(0.0, ge=0, le=1)
    """For noise studies: white noise is added to the beat, with this share of its RMS. 0.1 is 20 dB."""
    dropped_share: float = Field(0.0, ge=0, le=0.9)
    """For noise studies: this share of the good leads is dropped at random."""


class FindingSettings(Group):
    smallest_scar_share: float = Field(0.03, ge=0, lt=1)
    """Smallest scar that is reported, as a share of the wall."""
    reports: bool = True
    """Write the HTML reports and their figures."""


class CommonSettings(Group):
    """Each estimator extends these with groups of its own, and `tepi.settings.Settings` has them all."""

    estimator: str = "ensemble"
    points: int = Field(5000, ge=200, le=50_000)
    """Size of the meshfree cloud. The papers' filters have 2000 by default."""
    precision: Literal["float32", "float64"] = "float32"
    """`float32` or `float64`, for the filters. The eikonal model is always single precision."""
    seed: int = Field(0, ge=0)
    """Seed of every random draw."""
    anatomy: AnatomySettings = AnatomySettings()
    forward: ForwardSettings = ForwardSettings()
    signals: SignalSettings = SignalSettings()
    findings: FindingSettings = FindingSettings()


def flattened(nested: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn {"filter": {"rank": 8}} into {"filter.rank": 8}."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        name = prefix + str(key).strip().casefold()
        if isinstance(value, dict):
            flat |= flattened(value, f"{name}.")
        else:
            flat[name] = value
    return flat
