"""`tepi deidentify`."""

import argparse
import os
from pathlib import Path

from tepi.cli.problems import report_problems
from tepi.errors import InputError
from tepi.formats.ownership import kind_of
from tepi.results.folder import POSTERIOR, REPORT, SCAR_IMAGE, SUMMARY

MAY_IDENTIFY = POSTERIOR, SUMMARY, REPORT, SCAR_IMAGE


def deidentify(options: argparse.Namespace) -> int:
    """Remove paths, the sheet's own columns and image headers from the subjects' files that TEPI 0.2.0 wrote."""
    from tepi.report.deidentify import deidentify_file

    if not options.folder.is_dir():
        raise InputError(f"{options.folder} is not a folder. Give that of a run, a sweep or one subject.")
    problems: list[tuple[str, str]] = []
    rewritten = 0
    for path in _files_in(options.folder, problems):
        kind = kind_of(path)
        if kind:
            try:
                rewritten += deidentify_file(path, kind)
            except OSError as error:
                problems.append((str(path), f"It could not be rewritten: {error.strerror or error}."))
        elif path.name.removesuffix(".outdated") in MAY_IDENTIFY:
            problems.append((str(path), "It is a link, is damaged, or is not TEPI's, so it was left as it is."))
    print(f"Rewrote {rewritten} file{'' if rewritten == 1 else 's'} in {options.folder}.")
    print("Share only subjects' folders: a run's own tables, report, logs and hidden folders still hold identifiers.")
    return report_problems(problems)


def _files_in(folder: Path, problems: list[tuple[str, str]]) -> list[Path]:
    """List every file, and note each folder that is not searched, so that none is passed over in silence."""

    def unreadable(error: OSError) -> None:
        problems.append((str(error.filename), f"It could not be searched: {error.strerror}."))

    files = []
    for parent, folders, names in os.walk(folder, onerror=unreadable):
        files += [Path(parent, name) for name in names]
        for path in (Path(parent, name) for name in folders):
            if path.is_symlink() and any((path / name).exists() for name in MAY_IDENTIFY):
                problems.append((str(path), "It is a link, which was not followed. Give the command that folder too."))
    return sorted(files)
