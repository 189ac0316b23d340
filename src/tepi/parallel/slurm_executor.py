"""Snakemake's Slurm executor, mended where a long run would hang or an MPI job be misplaced."""

import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from tepi.errors import TepiError
from tepi.parallel.slurm_queue import job_name_prefix, squeue

FAILED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT"}
# Slurm may yet put such a job back in the queue, so its state must be seen twice running.
MAY_BE_REQUEUED = {"PREEMPTED", "NODE_FAIL", "SPECIAL_EXIT", "REVOKED"}
FORGOTTEN = "forgotten"
LONGEST_PAUSE_S = 60


class Executor(plugin.Executor):
    next_seconds_between_status_checks: float

    def __init__(self, workflow: Any, logger: Any) -> None:
        # Within a job, the plugin drops every SLURM_ variable, and with this one the way to the cluster.
        configuration = os.environ.get("SLURM_CONF")
        self._last_states: dict[str, str] = {}
        workflow.executor_settings.jobname_prefix = job_name_prefix(Path())
        super().__init__(workflow, logger)
        if configuration:
            os.environ["SLURM_CONF"] = configuration

    def additional_general_args(self) -> str:
        """Run the job directly in its allocation. The job-step plugin would hide the nodes from an MPI launcher."""
        return ""

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        """Yield the jobs that have not ended. The plugin's own method loses them all when squeue keeps failing."""
        states = self._states() if active_jobs else {}
        pause_s = min(1.1 * (self.next_seconds_between_status_checks or 1), LONGEST_PAUSE_S)
        for job in active_jobs:
            state = "not known" if states is None else states.get(job.external_jobid, FORGOTTEN)
            confirmed = self._last_states.get(job.external_jobid) == state
            self._last_states[job.external_jobid] = state
            if state == "COMPLETED" or (state == FORGOTTEN and confirmed):
                # Outputs appear only when whole, and Snakemake fails a job whose output is missing.
                self.report_job_success(job)
            elif state in FAILED or (state in MAY_BE_REQUEUED and confirmed):
                message = f"Slurm job {job.external_jobid} ended as {state}. "
                self.report_job_error(job, msg=message, aux_logs=[str(job.aux["slurm_logfile"])])
            else:
                yield job
                continue
            pause_s = 0
        shortest_s = self.workflow.executor_settings.init_seconds_before_status_checks
        self.next_seconds_between_status_checks = max(pause_s if active_jobs else 0, shortest_s)

    def _states(self) -> dict[str, str] | None:
        try:
            return {number: state for number, state in squeue("%i|%T", "--states=all", "--name", self.run_uuid)}
        except TepiError as error:
            self.logger.warning(f"{error} It will be asked again.")
            return None


def register() -> None:
    """Make this the executor that `--executor slurm` gives, with the plugin's own options."""
    ExecutorPluginRegistry().get_plugin("slurm").executor = Executor
