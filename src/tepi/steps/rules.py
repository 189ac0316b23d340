"""The work of each rule."""

import shutil

from tepi import pipeline
from tepi.anatomy.heart import Heart
from tepi.formats import store
from tepi.forward.lead_field import LeadField
from tepi.parallel.backend import Backend
from tepi.results.files import write_point_cloud, write_posterior
from tepi.steps.folder import OUTDATED
from tepi.steps.plan import PARAVIEW, POSTERIOR, SUMMARY, Job, Plan

BULKY = "potential", "draws/", "heart/", "torso/", "leads/recorded", "leads/predicted"


def signals(job: Job, plan: Plan) -> None:
    store.save(job.output, pipeline.signals(job.subject, job.settings))


def anatomy(job: Job, plan: Plan) -> None:
    store.save(job.output, pipeline.anatomy(job.subject, job.settings))


def transfer(job: Job, plan: Plan) -> None:
    store.save(job.output, pipeline.transfer(job.subject, job.settings, store.load(job.upstream["anatomy"])))


def model(job: Job, plan: Plan) -> None:
    store.save(job.output, pipeline.model(job.subject, job.settings, *_geometry(job)))


def estimate(job: Job, backend: Backend) -> None:
    beat = store.load(job.upstream["signals"])
    shared = store.load(job.upstream["model"]) if "model" in job.upstream else None
    posterior = pipeline.estimate(job.settings, *_geometry(job), beat, shared, backend)
    if backend.communicator.rank == 0:
        store.save(job.output, posterior)


def findings(job: Job, plan: Plan) -> None:
    beat, posterior = store.load(job.upstream["signals"]), store.load(job.upstream["estimate"])
    datasets, attributes = pipeline.findings(job.subject, job.settings, *_geometry(job), beat, posterior)
    folder, attributes = job.target.folder, attributes | {"job_key": job.key}
    if not plan.sweep or plan.sweep.keep_posteriors:
        if job.settings.findings.reports:
            from tepi.report.subject_page import write_subject_page

            write_subject_page(folder, attributes | datasets)
        write_point_cloud(folder / PARAVIEW, datasets)
        write_posterior(folder / POSTERIOR, datasets, attributes)
    if plan.sweep:
        slim = {name: values for name, values in datasets.items() if not name.startswith(BULKY)}
        write_posterior(folder / SUMMARY, slim, attributes)
    for path in folder.glob(f"*{OUTDATED}"):
        if path.is_dir():
            shutil.rmtree(path)
        elif path.with_suffix("").exists():
            path.unlink()
    job.output.touch()


def _geometry(job: Job) -> tuple[Heart, LeadField]:
    return store.load(job.upstream["anatomy"]), store.load(job.upstream["transfer"])
