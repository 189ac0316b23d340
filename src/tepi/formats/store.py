"""TEPI's frozen dataclasses in HDF5, for what one workflow step hands to the next.

Arrays of numbers are datasets. Anything else is a JSON attribute if it can be, or a group that records its kind.
"""

import dataclasses
import json
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tepi.errors import TepiError
from tepi.formats.atomic import new_hdf5

# No field can have this name.
KIND = "stored as"
SEQUENCES = {"list": list, "tuple": tuple}


def save(path: Path, value: Any) -> None:
    """Write a dataclass, an array, a plain value or None, or any nest of these in tuples, lists and dicts."""
    with new_hdf5(path) as file:
        _write(file, "value", value)


def load(path: Path) -> Any:
    """Read back what `save` wrote."""
    with h5py.File(path, "r", locking=False) as file:
        try:
            return _read(file, "value")
        except (AttributeError, ImportError, KeyError, TypeError, ValueError) as error:
            raise TepiError(
                f"{path} was not written by this version of TEPI ({error}). Delete it, and run again."
            ) from None


def _write(parent: h5py.Group, name: str, value: Any) -> None:
    if isinstance(value, np.ndarray) and value.dtype.kind not in "UO":
        parent[name] = value
        return
    if _is_plain(value):
        parent.attrs[name] = json.dumps(value, default=lambda number: number.item())
        return
    if dataclasses.is_dataclass(value):
        kind = f"{type(value).__module__}:{type(value).__name__}"
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, np.ndarray):
        # HDF5 has no type for NumPy's text.
        kind = "array"
        parts = {"items": value.ravel().tolist(), "dtype": value.dtype.str, "shape": list(value.shape)}
    elif isinstance(value, dict):
        kind = "dict"
        parts = {"keys": list(value), "values": list(value.values())}
    elif isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        parts = {str(index): item for index, item in enumerate(value)}
    else:
        raise TypeError(f"'{name}' is a {type(value).__name__}, which cannot be stored")
    group = parent.create_group(name)
    group.attrs[KIND] = kind
    for part_name, part in parts.items():
        _write(group, part_name, part)


def _is_plain(value: Any) -> bool:
    """Say whether JSON would give the value back as it is."""
    if isinstance(value, list):
        return all(map(_is_plain, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    return value is None or isinstance(value, str | int | float | np.generic)


def _read(parent: h5py.Group, name: str) -> Any:
    if name in parent.attrs:
        return json.loads(parent.attrs[name])
    item = parent[name]
    if isinstance(item, h5py.Dataset):
        return item[...]
    kind = item.attrs[KIND]
    parts = {part: _read(item, part) for part in [*item, *item.attrs] if part != KIND}
    if kind == "array":
        return np.array(parts["items"], parts["dtype"]).reshape(parts["shape"])
    if kind == "dict":
        return dict(zip(parts["keys"], parts["values"]))
    if kind in SEQUENCES:
        return SEQUENCES[kind](parts[str(index)] for index in range(len(parts)))
    return _dataclass_named(kind)(**parts)


def _dataclass_named(kind: str) -> type:
    """Results folders are passed around, so a file may have one of TEPI's own records built, and nothing else run."""
    module, _, name = kind.partition(":")
    if module.startswith("tepi.") and not module.endswith("__main__"):
        found = getattr(import_module(module), name)
        if isinstance(found, type) and dataclasses.is_dataclass(found) and found.__module__ == module:
            return found
    raise TypeError(f"{kind} is not one of TEPI's records")
