"""All the settings of a run: those that are common, and each estimator's own."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, ValidationError, create_model

from tepi.errors import InputError, did_you_mean
from tepi.estimators import ESTIMATORS, estimator_named
from tepi.setting_groups import (
    AnatomySettings,
    CommonSettings,
    FindingSettings,
    ForwardSettings,
    SignalSettings,
    flattened,
)

__all__ = [
    "AnatomySettings",
    "FindingSettings",
    "ForwardSettings",
    "Settings",
    "SignalSettings",
    "flattened",
    "resolve_settings",
]


def _combined_settings() -> type[CommonSettings]:
    """Build the class that is every estimator's settings at once, so that one file can serve them all."""
    classes = dict.fromkeys(estimator_named(name).settings_class for name in ESTIMATORS)
    # Python wants each class to come before those that it extends.
    bases = sorted(classes, key=lambda extended: -len(extended.__mro__))
    choices = ", ".join(f"`{name}`" for name in ESTIMATORS)
    choice: Any = Literal[tuple(ESTIMATORS)]
    field = Field(CommonSettings().estimator, description=f"The method: one of {choices}.")
    return create_model("Settings", __base__=tuple(bases), __module__=__name__, estimator=(choice, field))


if TYPE_CHECKING:
    # Only an estimator reads its own groups, and it has its own class for them.
    Settings = CommonSettings
else:
    Settings = _combined_settings()


def resolve_settings(changes: dict[str, Any]) -> Settings:
    """Return the defaults with these changes, whose keys may be nested or dotted."""
    nested = Settings().model_dump()
    known = flattened(nested)
    changes = flattened(changes)
    chosen = str(changes.get("estimator", nested["estimator"])).strip().casefold()
    if chosen in ESTIMATORS:
        nested["points"] = estimator_named(chosen).default_points
    for name, value in changes.items():
        if name not in known:
            in_a_group = [full for full in known if full.endswith(f".{name}")]
            hint = f" Did you mean '{in_a_group[0]}'?" if in_a_group else did_you_mean(name, known)
            raise InputError(f"There is no setting '{name}'.{hint} docs/settings.md lists them all.")
        group, _, key = name.rpartition(".")
        if group:
            nested[group][key] = value
        else:
            nested[key] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            name = ".".join(map(str, problem["loc"]))
            problems.append(f"Setting {name} is {problem['input']!r}: {problem['msg']}.")
        raise InputError(" ".join(problems)) from None
