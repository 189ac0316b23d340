"""Running the command as a user does."""

import csv
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def tepi(*arguments, cwd=None):
    return subprocess.run([BIN / "tepi", *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def table(path):
    return {row["subject"]: row for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t")}


def write_sheet(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({column: None for row in rows for column in row}), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return path
