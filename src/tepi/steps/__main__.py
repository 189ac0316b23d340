"""Run one job in a results folder: python -m tepi.steps STEP KEY THREADS."""

import logging
import os
import sys
import time

from tepi.errors import TepiError
from tepi.formats.atomic import write_text
from tepi.steps.plan import WORK, Job


def main(step: str, key: str, threads: str) -> int:
    # These are read when the numerical libraries load.
    os.environ.update(NUMBA_NUM_THREADS=threads, OMP_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads)
    from tepi.steps import rules

    job, started = Job.model_validate_json((WORK / step / f"{key}.json").read_bytes()), time.monotonic()
    log, label = logging.getLogger("tepi"), f"{job.subject.subject}, {step}"
    log.setLevel(logging.INFO)
    log.addHandler(to_file := logging.FileHandler(job.log, "w", encoding="utf-8"))
    to_file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(to_terminal := logging.StreamHandler(sys.stdout))
    to_terminal.setFormatter(logging.Formatter("%(label)s: %(message)s", defaults={"label": label}))
    # Failures go to the log only: the run reports each once, at its end.
    to_terminal.addFilter(lambda record: record.levelno < logging.ERROR)
    try:
        getattr(rules, step)(job)
    except TepiError as error:
        reason = str(error)
        log.error(reason)
    except Exception as error:
        reason = f"The {step} step failed ({type(error).__name__}: {error}). {job.log} has the details."
        log.exception(reason)
    else:
        log.info("done in %.0f s", time.monotonic() - started)
        return 0
    write_text(job.failure, " ".join(reason.split()))
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
