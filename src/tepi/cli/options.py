"""The settings that a command line asks for."""

import argparse
from typing import Any

from tepi.errors import InputError
from tepi.formats.yaml_files import parse_yaml, read_settings_file
from tepi.settings import Settings, resolve_settings


def chosen_settings(options: argparse.Namespace) -> Settings:
    return resolve_settings(chosen_changes(options))


def chosen_changes(options: argparse.Namespace) -> dict[str, Any]:
    changes = read_settings_file(options.config) if options.config else {}
    for assignment in options.set:
        name, equals, text = assignment.partition("=")
        if not equals or not text.strip():
            raise InputError(f"--set takes KEY=VALUE, not '{assignment}'.")
        changes[name.strip().casefold()] = parse_yaml(text, f"--set {name}")
    for name in ("estimator", "points"):
        if getattr(options, name) is not None:
            changes[name] = getattr(options, name)
    return changes
