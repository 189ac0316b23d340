"""Which processes are at work in a results folder.

Snakemake's lock does not know its owner, so it outlives a run that was killed. These records tell when it is stale.
"""

import atexit
import json
import os
import shutil
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tepi.errors import TepiError
from tepi.parallel.slurm_queue import queued_jobs

STATE = Path(".snakemake", "tepi")
RUN, SNAKEMAKE = "run", "snakemake"
# A process on another machine is known to be alive only by its touching its record.
TOUCH_S, SILENCE_S = 5, 60


@dataclass(frozen=True)
class Record:
    label: str
    """`run` for the owner of a run, `snakemake` for any other Snakemake, and step/name for a job."""
    host: str
    pid: int
    touched: float | None
    """None on this machine."""


def go_on_record(out: Path, label: str) -> Path:
    """The record lasts until this process ends. A fork runs no exit handler, and must remove the file itself."""
    path = out.resolve() / STATE / "alive" / f"{socket.gethostname()}-{os.getpid()}"
    path.parent.mkdir(parents=True, exist_ok=True)
    # Readers pass over a record that is half written, so it needs no scratch file, which a kill would leave behind.
    path.write_text(json.dumps([label, socket.gethostname(), os.getpid(), psutil.Process().create_time()]))
    atexit.register(path.unlink, missing_ok=True)

    def keep_touching() -> None:
        while path.exists():
            with suppress(OSError):
                os.utime(path)
            time.sleep(TOUCH_S)

    threading.Thread(target=keep_touching, daemon=True).start()
    return path


def others_alive(out: Path) -> list[Record]:
    records = []
    for path in (out / STATE / "alive").glob("[!.]*"):
        with suppress(OSError, ValueError, psutil.Error):
            label, host, pid, started = json.loads(path.read_bytes())
            if host != socket.gethostname():
                if time.time() - path.stat().st_mtime < SILENCE_S:
                    records.append(Record(label, host, pid, path.stat().st_mtime))
            elif pid != os.getpid():
                process = psutil.Process(pid)
                if abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                    records.append(Record(label, host, pid, None))
    return records


def release_stale_lock(out: Path) -> None:
    """Every Snakemake goes on record before it locks, so a lock with no other on record is a dead one's."""
    go_on_record(out, SNAKEMAKE)
    if not any(record.label in (RUN, SNAKEMAKE) and record.pid != os.getppid() for record in others_alive(out)):
        shutil.rmtree(out / ".snakemake" / "locks", ignore_errors=True)


def take_turn(out: Path, on_slurm: bool) -> None:
    """Refuse beside a live run, and wait for the jobs that a dead one left going."""
    go_on_record(out, RUN)
    first, pause_s = others_alive(out), 0.5
    left = [f"process {record.pid} on {record.host}" for record in first]
    left += [where for _, where in queued_jobs(out).values()] if on_slurm else []
    while (records := others_alive(out)) or (on_slurm and queued_jobs(out)):
        if any(record.label == RUN and (record.touched is None or record not in first) for record in records):
            raise TepiError(f"Another run is working in {out}. Wait for it, or choose another --out.")
        if pause_s == 0.5:
            print(f"Waiting for what an earlier run left going: {', '.join(left)}", flush=True)
        pause_s = min(1.1 * pause_s, 30)
        time.sleep(pause_s)
