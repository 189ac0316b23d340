"""Numba's cache, when several jobs compile at once and when there is nowhere to keep it."""

import os
import shutil
import subprocess
import sys

import pytest

from tepi.parallel import jit

KERNEL = "from jit import compiled\n\n@compiled\ndef doubled(x):\n    return x + x\n"
# Without turns, this pause lets every job read the cache's index before any has written it.
SLOW_DISK = """
import os, time
replace = os.replace
os.replace = lambda *paths: (time.sleep(0.2), replace(*paths))
"""


@pytest.fixture
def start(tmp_path):
    shutil.copy(jit.__file__, tmp_path)
    (tmp_path / "kernel.py").write_text(KERNEL)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "kernel.py" / "no-folder"))

    def start(script):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True, **pipes)

    return start


@pytest.mark.slow
def test_jobs_that_compile_at_once_keep_every_variant(start):
    waiting = "from kernel import doubled; import numba; numba.njit(lambda: 0)(); print(flush=True); input()"
    jobs = [start(f"{SLOW_DISK}\n{waiting}; doubled({value})") for value in ("2", "2.5", "2j")]
    for job in jobs:
        job.stdout.readline()
    for job in jobs:
        print(file=job.stdin, flush=True)
    assert [job.wait() for job in jobs] == [0, 0, 0]
    later = start("from kernel import doubled as f; print(f(2), f(2.5), f(2j), len(f.stats.cache_hits))")
    assert later.communicate()[0] == "4 5.0 4j 3\n"


def test_a_read_only_installation_with_no_home_still_runs(start, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert start("from kernel import doubled; print(doubled(2))").communicate()[0] == "4\n"


def test_nothing_is_cached_where_there_are_no_locks(start, tmp_path):
    script = "import fcntl\ndef flock(*_): raise OSError(38, 'Function not implemented')\nfcntl.flock = flock\n"
    assert start(script + "from kernel import doubled; print(doubled(2))").communicate()[0] == "4\n"
    assert not list(tmp_path.rglob("*.nbi"))
