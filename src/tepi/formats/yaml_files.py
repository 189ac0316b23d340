"""Settings as people type them in YAML: a file of them, or one value on the command line."""

import re
from pathlib import Path
from typing import Any

import yaml

from tepi.errors import InputError
from tepi.formats.tables import read_text
from tepi.limits import MOST_YAML_BYTES, MOST_YAML_DEPTH, MOST_YAML_VALUES

TAG = "tag:yaml.org,2002:"
# YAML 1.1 would also read `off` as false, and so as 0; `010` as 8; and `1:30` as 90. Here such words stay text, and
# the setting that receives one decides what it means.
PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Refuse a repeated key, of which PyYAML would keep only the last."""
        mapping = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in mapping.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"line {key.start_mark.line + 1} has a list or a group for a name. Write one word.")
            if key.value in seen:
                raise InputError(f"line {key.start_mark.line + 1} gives '{key.value}' twice. Merge the two into one.")
            seen.add(key.value)
        return mapping


for _kind, _pattern in PLAIN_SCALARS.items():
    _Loader.add_implicit_resolver(TAG + _kind, re.compile(rf"(?:{_pattern})\Z"), None)


def read_settings_file(path: Path) -> dict[str, Any]:
    """Return the file's settings by their dotted names, in lower case."""
    content = parse_yaml(read_text(path, MOST_YAML_BYTES), str(path))
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form 'name: value'.")
    settings = {}
    for name, value in _dotted(content):
        if name in settings:
            raise InputError(f"{path} gives '{name}' twice. Keep one.")
        settings[name] = value
    return settings


def parse_yaml(text: str, source: str) -> Any:
    """Return the value of some YAML. `source` names it in messages."""
    try:
        _require_small(text)
        return yaml.load(text, _Loader)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML meets a value that contradicts its tag, such as `!!int x`, with Python's own errors.
        problem = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InputError(
            f"{source} is not valid YAML: {problem} Write 'name: value', and indent with spaces."
        ) from None


def _require_small(text: str) -> None:
    """Measure the document as if its aliases were written out, before anything is built from it."""
    values = 0
    unclosed: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unclosed):
                raise InputError(f"line {line}: *{event.anchor} refers to itself. Write the values out.")
            values += anchor_sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = unclosed.pop()
            anchor_sizes[anchor] = values - values_before
        elif isinstance(event, yaml.ScalarEvent):
            values += 1
        if len(unclosed) > MOST_YAML_DEPTH:
            raise InputError(f"line {line} is nested over {MOST_YAML_DEPTH} deep. Write 'group.name: value'.")
        if values > MOST_YAML_VALUES:
            raise InputError(f"by line {line} it holds over {MOST_YAML_VALUES:,} values, counting aliases. Use fewer.")


def _dotted(nested: dict[Any, Any], prefix: str = "") -> list[tuple[str, Any]]:
    pairs = []
    for key, value in nested.items():
        name = prefix + str(key).strip().casefold()
        pairs += _dotted(value, f"{name}.") if isinstance(value, dict) else [(name, value)]
    return pairs
