"""The recordings that constants are derived from, and their geometries, which are built once and kept."""

import hashlib
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tepi import pipeline
from tepi.eikonal.constants import CONSTANTS
from tepi.eikonal.model import EikonalModel
from tepi.eikonal.prior import FEWEST_BODY_LEADS
from tepi.eikonal.problem import Problem
from tepi.eikonal.shared_model import build_shared_model, with_surveys
from tepi.estimators import Recorded
from tepi.formats.atomic import written_whole
from tepi.formats.tables import read_table
from tepi.forward.lead_basis import build_lead_basis
from tepi.inputs.sheet import Subject, read_sheet
from tepi.phantoms.cohort import Phantom, write_phantoms
from tepi.phantoms.realistic.cohort import Case, write_cohort
from tepi.phantoms.simulate import PhantomScar
from tepi.settings import Settings

SETTINGS = Settings()
ANATOMIES = range(1, 7)
CLEAN_BEATS = 12


@dataclass(frozen=True)
class Sample:
    subject: Subject
    scarred: bool | None
    rhythm: str
    truth: Path | None
    work: Path
    territory: str = ""

    @property
    def geometry(self):
        return self.subject.heart, self.subject.torso, self.subject.electrodes

    def recorded(self, surveyed=False):
        subject = self.subject
        anatomy = self.kept("anatomy", (subject.heart,), lambda: pipeline.anatomy(subject, SETTINGS))
        transfer = self.kept("transfer", self.geometry, lambda: pipeline.transfer(subject, SETTINGS, anatomy))
        heart, field, placed = anatomy.heart, transfer.lead_field, transfer.placement
        leads = self.kept(
            "leads", self.geometry, lambda: build_lead_basis(heart, field, placed.torso, placed.lungs, SETTINGS.forward)
        )
        shared = self.kept("model", self.geometry, lambda: build_shared_model(heart, leads))
        if surveyed and not field.on_heart.any():
            key = self.geometry, CONSTANTS.prior, CONSTANTS.scars, CONSTANTS.training, CONSTANTS.population
            key += (CONSTANTS.map_error,)
            shared = self.kept("surveys", key, lambda: with_surveys(shared, heart, field, SETTINGS.forward))
        beat = self.kept("beat", subject.signals, lambda: pipeline.signals(subject, SETTINGS, anatomy, transfer))
        return Recorded(heart, field, beat, shared)

    def is_whole_map(self):
        beat = self.recorded().beat
        return not beat.on_heart.any() and len(beat.leads) >= FEWEST_BODY_LEADS and beat.timing.t_peak_ms

    def prepare(self, surveyed=False):
        self.recorded(surveyed)

    def kept(self, kind, key, make):
        path = self.work / kind / hashlib.md5(str(key).encode()).hexdigest()
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            with written_whole(path) as partial:
                partial.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())


def coarse_problem(recorded):
    shared = recorded.model
    heart = recorded.heart.coarsened()
    return Problem(heart, shared.coarse, shared.coarse_leads, recorded.lead_field, recorded.beat, SETTINGS)


def modelled_mv(recorded, problem, parameters):
    """Return the model's signals in the beat's own leads."""
    model = EikonalModel(problem.prior, recorded.model.coarse_leads, SETTINGS.forward, recorded.beat.step_ms)
    [wave] = model.simulate([parameters])
    return recorded.beat.referenced(model.signals_mv(wave, model.responses(problem.samples)))


def read_samples(sheet, answers, work):
    """The answers have the column `subject`, perhaps `rhythm` and `territory`, and `scar` (yes or no) or `truth`."""
    table = read_table(answers, lambda headings: "subject" in headings, "the column subject")
    rows = {row["subject"]: row for row in (dict(zip(table.header, cells)) for cells in table.rows)}
    samples = []
    for subject in (subject for subject in read_sheet(sheet) if subject.subject in rows):
        row = rows[subject.subject]
        truth = answers.parent / row["truth"] if row.get("truth") else None
        scarred = bool(np.load(truth)["scar"].any()) if truth else {"yes": True, "no": False}.get(row.get("scar"))
        samples.append(Sample(subject, scarred, row.get("rhythm", ""), truth, work, row.get("territory", "")))
    return samples


def phantom_samples(work):
    """Simulate paced maps that the model fits cleanly. There a needless scar's gain is least discounted."""
    rng, folder = np.random.default_rng(0), work / "hearts" / "phantoms"
    phantoms = []
    for number in range(CLEAN_BEATS):
        angle_deg = 360 * number / CLEAN_BEATS
        scar = PhantomScar(angle_deg + rng.uniform(90, 270), radius_mm=rng.uniform(18, 30)) if number % 3 == 2 else None
        phantoms.append(Phantom(f"clean-{number}", True, scar, (angle_deg + 15, rng.uniform(0.3, 0.8), number % 2)))
    if not (folder / "subjects.tsv").exists():
        write_phantoms(folder, tuple(phantoms))
    return read_samples(folder / "subjects.tsv", folder / "answers.tsv", work)


def simulated_samples(seed, work):
    """Simulate one random anatomy's beats, unless that is done. Two in three have electrograms too."""

    def layouts(*on_heart):
        return "body", *(on_heart if seed % 3 else ())

    thin = 0.15, 0.4
    cases = [
        Case(layouts=layouts("sock")),
        Case(layouts=layouts("endo")),
        Case(layouts=layouts("sock17")),
        Case(layouts=layouts("endo")),
        Case(layer="transmural", layouts=layouts("sock")),
        Case(layer="transmural", layouts=layouts("sock17")),
        Case(layer="transmural", layouts=layouts("endo"), share_of_lv=(0.06, 0.2)),
        Case(layer="transmural"),
        Case(layer="inner", layouts=layouts("endo"), share_of_lv=thin),
        Case(layer="outer", share_of_lv=thin),
        Case("paced", layouts=layouts("sock17")),
        Case("paced", "transmural"),
        Case("paced", "transmural"),
        Case(("lbbb", "rbbb")[seed % 2]),
    ]
    folder = work / "hearts" / str(seed)
    if not (folder / "subjects.tsv").exists():
        write_cohort(folder, cases, seed)
    return read_samples(folder / "subjects.tsv", folder / "answers.tsv", work)
