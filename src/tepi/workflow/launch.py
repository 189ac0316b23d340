"""Hand a study to Snakemake."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import tepi
from tepi.errors import StoppedError, TepiError
from tepi.formats.atomic import write_text
from tepi.parallel.machine import available_cores
from tepi.workflow.activity import SNAKEMAKE, others_alive
from tepi.workflow.folder import CONFIG
from tepi.workflow.study import LOGS, WORK, Study

SNAKEMAKE_LOG = LOGS / "snakemake.tepi.log"
STOPPING_S, LOGIN_NODE_CORES = 60, 4


def bundled(name: str) -> Path:
    """A wheel carries the workflow and the profiles inside the package; a checkout has them at its root."""
    package = Path(tepi.__file__).parent
    return (package / "bundled" if (package / "bundled").exists() else package.parents[1]) / name


def dry_run(study: Study) -> str:
    """Return Snakemake's account of the jobs that it would run, and why."""
    with TemporaryDirectory() as scratch:
        # Snakemake would create a results folder that does not exist yet.
        folder = study.out if study.out.exists() else Path(scratch)
        config = Path(scratch, "config.json")
        config.write_text(json.dumps(study.config | {key: str(path) for key, path in study.paths.items()}))
        command = [*_snakemake(config), "--cores", "1", "--dry-run"]
        done = subprocess.run(command, cwd=folder, env=os.environ | {"XDG_CACHE_HOME": scratch}, capture_output=True)
    account = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        raise TepiError(f"Snakemake could not plan the run:\n{account}")
    return account


def launch(study: Study, profile: str | None) -> bool:
    """Run the study, and say whether every job succeeded. Jobs tell of their progress on standard output."""
    write_text(study.out / CONFIG, json.dumps(study.config))
    command = [*_snakemake(CONFIG), *(["--profile", profile] if profile else [])]
    environment = dict(os.environ)
    if study.machine.slurm:
        command += ["--local-cores", str(min(available_cores(), LOGIN_NODE_CORES))]
    else:
        command += ["--cores", str(study.machine.cores or available_cores())]
    if study.machine.slurm or not os.access(Path.home(), os.W_OK):
        for name in ("XDG_CACHE_HOME", "CUPY_CACHE_DIR", "MPLCONFIGDIR"):
            environment[name] = str(study.out / WORK / "cache" / name.lower())
    (study.out / LOGS).mkdir(exist_ok=True)
    with (study.out / SNAKEMAKE_LOG).open("w") as log:
        snakemake = subprocess.Popen(command, stderr=log, cwd=study.out, env=environment)

    def stop(*_: object) -> None:
        # Slurm's jobs carry on, and the next controller waits for them. Local ones save their progress and end.
        snakemake.kill()
        jobs = []
        for record in others_alive(study.out):
            if record.touched is None and record.label != SNAKEMAKE:
                with suppress(psutil.Error):
                    jobs.append(psutil.Process(record.pid))
                    jobs[-1].terminate()
        psutil.wait_procs(jobs, STOPPING_S)
        raise StoppedError("Stopped. The same command carries on from here.")

    earlier = signal.signal(signal.SIGTERM, stop)
    try:
        return snakemake.wait() == 0
    except KeyboardInterrupt:
        snakemake.wait()
        raise
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _snakemake(config: Path) -> list[str]:
    workflow = ["--snakefile", bundled("Snakefile"), "--workflow-profile", bundled("profiles/default")]
    return [sys.executable, "-P", "-m", "snakemake", *map(str, workflow), "--configfile", str(config)]
