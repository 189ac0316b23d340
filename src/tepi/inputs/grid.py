"""A sweep's grid of settings, and its cells."""

import hashlib
import itertools
import math
from pathlib import Path
from typing import Any

from tepi.errors import InputError, blaming
from tepi.estimators import estimator_for
from tepi.formats.yaml_files import read_settings_file
from tepi.settings import Settings, flattened, resolve_settings

# Withheld leads are how a sweep tells its cells apart without a known answer.
SWEEP_DEFAULTS = {"signals.withheld_share": 0.2}
MOST_CELLS, LONGEST_NAME = 10_000, 120


def read_grid(path: Path, changes: dict[str, Any]) -> tuple[dict[str, list[Any]], dict[str, Settings]]:
    """The axes, and the settings of each cell by its name. `changes` hold for every cell."""
    axes = {name: values if isinstance(values, list) else [values] for name, values in read_settings_file(path).items()}
    if not axes or not all(axes.values()):
        raise InputError(f"{path} must give each setting a list of values, as in 'filter.snr_db: [10, 20, 30]'.")
    if (count := math.prod(map(len, axes.values()))) > MOST_CELLS:
        raise InputError(f"{path} makes {count:,} cells, and the limit is {MOST_CELLS:,}. Use fewer values.")
    changes = SWEEP_DEFAULTS | changes
    base = flattened(resolve_settings(changes).model_dump())
    with blaming(path):
        grid = [resolve_settings(changes | dict(zip(axes, values))) for values in itertools.product(*axes.values())]
    read = {name for settings in grid for name in estimator_for(settings).settings_read(settings)}
    if ignored := [name for name in axes if name not in read and not name.startswith("findings.")]:
        estimators = " or ".join(sorted({settings.estimator for settings in grid}))
        raise InputError(
            f"{path}: the {estimators} estimator ignores {ignored[0]} with these settings, so sweeping it would show "
            "nothing. Remove it, or choose an --estimator that reads it: docs/settings.md says which do."
        )
    flats = [flattened(settings.model_dump()) for settings in grid]
    axes = {name: list(dict.fromkeys(flat[name] for flat in flats)) for name in axes}
    axes = {name: sorted(values) if _is_scale(values) else values for name, values in axes.items()}
    return axes, {_cell_name({n: flat[n] for n in axes if flat[n] != base[n]}): s for flat, s in zip(flats, grid)}


def _cell_name(differences: dict[str, Any]) -> str:
    """Only what differs from the base settings counts, so that a new axis leaves the old cells their names."""
    name = ",".join(f"{setting}={value}".lower() for setting, value in sorted(differences.items())) or "base"
    if len(name) > LONGEST_NAME:
        return f"{name[:LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return name


def _is_scale(values: list[Any]) -> bool:
    return len(values) > 1 and all(type(value) in (int, float) for value in values)
