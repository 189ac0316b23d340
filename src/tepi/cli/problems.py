"""How a command tells of what went wrong."""

import sys
from collections import defaultdict
from collections.abc import Iterable

from tepi.errors import some


def report_problems(problems: Iterable[tuple[str, str]]) -> int:
    """Print each problem once, however many subjects share it, and return the exit status."""
    sharing = defaultdict(list)
    for name, problem in problems:
        sharing[problem].append(name)
    for problem, names in sharing.items():
        print(f"tepi: {some(names)}: {problem}", file=sys.stderr)
    return int(bool(sharing))
