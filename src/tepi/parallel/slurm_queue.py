"""What Slurm's queue says of a results folder's jobs."""

import getpass
import hashlib
import subprocess
from pathlib import Path

from tepi.errors import TepiError

TIMEOUT_S = 60


def job_name_prefix(out: Path) -> str:
    return f"tepi-{hashlib.sha256(bytes(out.resolve())).hexdigest()[:10]}"


def squeue(fields: str, *options: str) -> list[list[str]]:
    """List jobs by these fields, which are separated by |. Without --all, those in hidden partitions are left out."""
    command = ["squeue", "--all", "--noheader", f"--format={fields}", *options]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, check=True, timeout=TIMEOUT_S).stdout
    except (OSError, subprocess.SubprocessError) as error:
        why = str(getattr(error, "stderr", None) or error).strip()
        raise TepiError(f"Slurm's squeue did not answer ({why}). Run this on the cluster's login node.") from None
    rows = [line.strip().split("|", fields.count("|")) for line in listing.splitlines()]
    return [row for row in rows if len(row) > fields.count("|")]


def queued_jobs(out: Path) -> dict[str, tuple[str, str]]:
    """Give `running` or `queued`, and the job's number in words, by step/name."""
    jobs = {}
    for number, state, name, comment in squeue("%i|%T|%j|%k", "--user", getpass.getuser()):
        if name.startswith(job_name_prefix(out)):
            # The executor's comment holds the rule and its wildcard.
            label = comment.removeprefix("rule_").replace("_wildcards_", "/", 1)
            jobs[label] = ("queued" if state == "PENDING" else "running", f"Slurm job {number}")
    return jobs
