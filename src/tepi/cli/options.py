"""The settings that a command line asks for."""

import argparse
from typing import Any

import yaml

from tepi.errors import InputError
from tepi.settings import Settings, read_settings_file, resolve_settings


def chosen_settings(options: argparse.Namespace) -> Settings:
    return resolve_settings(chosen_changes(options))


def chosen_changes(options: argparse.Namespace) -> dict[str, Any]:
    changes = read_settings_file(options.config) if options.config else {}
    for assignment in options.set:
        name, equals, text = assignment.partition("=")
        try:
            changes[name.strip().casefold()] = yaml.safe_load(text)
        except yaml.YAMLError:
            equals = ""
        if not equals or not text:
            raise InputError(f"--set takes KEY=VALUE, not '{assignment}'.")
    return changes | {name: value for name in ("estimator", "points") if (value := getattr(options, name)) is not None}
