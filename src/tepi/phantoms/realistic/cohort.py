"""Cohorts of reaction-diffusion beats on random anatomies, written as a user's files would be."""

from dataclasses import dataclass
from pathlib import Path

import meshio
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tepi.anatomy import standard_adult
from tepi.anatomy.cloud import farthest_points
from tepi.anatomy.heart import find_ventricles
from tepi.anatomy.ventricles import RV_FREE_WALL
from tepi.arrays import Array
from tepi.phantoms.cohort import write_electrodes, write_signals
from tepi.phantoms.realistic import conductor, infarct, stimuli
from tepi.phantoms.realistic.beat import TrueBeat, true_beat
from tepi.phantoms.realistic.monodomain import activation_and_duration_ms
from tepi.phantoms.realistic.muscle import Muscle, true_muscle
from tepi.results.files import write_table
from tepi.surface import Surface

SPACING_MM = 1.2
# One heart is set in several chests, since their errors matter most and cost least.
CHESTS = 4
LEADS = {"body": 120, "sock": 170, "endo": 110}
TRUTH_POINTS = 6000
SNR_DB = 30.0


@dataclass(frozen=True)
class Case:
    rhythm: str = "sinus"
    layer: str | None = None
    """Of the scar, as in `infarct.LAYERS`, if there is one."""
    layouts: tuple[str, ...] = ("body",)
    """Any of body, ecg, sock, sock17 and endo."""
    share_of_lv: tuple[float, float] = (0.12, 0.38)

    def group(self, layout: str) -> str:
        kind = "no-scar" if self.layer is None else "scar" if self.layer == "transmural" else "thin-scar"
        return f"{layout}-{'paced-' * (self.rhythm == 'paced')}{kind}"


def random_heart(rng: np.random.Generator) -> Surface:
    """Draw an adult's heart, from a thin-walled to a hypertrophic one, in the built-in chest."""
    radius_mm, length_mm, wall_mm = rng.uniform(20, 28), rng.uniform(52, 72), rng.uniform(6, 14)
    rv_radii_mm = (
        radius_mm + wall_mm + rng.uniform(5, 15),
        radius_mm + 0.6 * wall_mm + 7,
        length_mm * rng.uniform(0.85, 1),
    )
    size = standard_adult.Dimensions(
        (radius_mm, radius_mm, length_mm), rv_radii_mm, wall_mm, wall_mm * rng.uniform(0.6, 1), rng.uniform(4, 6)
    )
    heart, centre_mm = standard_adult.ventricles(size), standard_adult.CENTRE_MM
    turn = Rotation.from_rotvec(rng.normal(0, 10, 3), degrees=True)
    return Surface(turn.apply(heart.vertices_mm - centre_mm) + centre_mm + [-5, 10, 0], heart.faces)


def write_cohort(folder: Path, cases: list[Case], seed: int, spacing_mm: float = SPACING_MM) -> Path:
    """Write subjects.tsv and answers.tsv for one random anatomy, with all that they name. Return the sheet."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    heart = random_heart(rng)
    for name, surface in (("heart", heart), ("torso", standard_adult.chest())):
        meshio.Mesh(surface.vertices_mm, [("triangle", surface.faces.astype(np.int32))]).write(folder / f"{name}.vtu")
    chambers, ventricles, _ = find_ventricles(heart, None)
    muscle = true_muscle(heart, ventricles, spacing_mm, rng)
    layouts = {layout for case in cases for layout in case.layouts}
    stated = _stated_electrodes(heart, muscle)
    for layout in sorted(layouts):
        names = list(standard_adult.ELECTRODES_MM) if layout == "ecg" else None
        write_electrodes(folder / f"{layout}-electrodes.tsv", stated[layout], names)
    chests = [conductor.Chest(heart, chambers.blood(rng.uniform(10, 30)), rng) for _ in range(min(CHESTS, len(cases)))]
    on_skin = [chest.on_skin(muscle, np.vstack([stated["body"], stated["ecg"]]), rng) for chest in chests]
    on_heart = {}
    if layouts & {"sock", "sock17"}:
        on_heart["sock"] = conductor.isolated(heart, chambers.blood(0), muscle, stated["sock"], rng)
        on_heart["sock17"] = on_heart["sock"][:, :17]
    if "endo" in layouts:
        on_heart["endo"] = chests[0].in_blood(muscle, _touching_mm(muscle, stated["endo"], rng))
    rows = []
    for number, case in enumerate(cases):
        beat = _write_truth(folder / f"{seed}-{number}.npz", muscle, case, rng)
        potentials = on_heart | dict(zip(("body", "ecg"), np.hsplit(on_skin[number % len(chests)], [LEADS["body"]])))
        for layout in case.layouts:
            signals_mv = beat.signals_mv(potentials[layout])
            signals_mv -= signals_mv.mean(axis=1, keepdims=True)
            signals_mv += rng.normal(0, signals_mv.std() / 10 ** (SNR_DB / 20), signals_mv.shape)
            name = f"{seed}-{number}-{layout}"
            write_signals(
                folder / f"{name}.csv", signals_mv, list(standard_adult.ELECTRODES_MM) if layout == "ecg" else None
            )
            files = {"heart": "heart.vtu", "electrodes": f"{layout}-electrodes.tsv", "signals": f"{name}.csv"}
            files["torso"] = "" if layout in on_heart else "torso.vtu"
            rows.append(
                files
                | {"subject": name, "group": case.group(layout), "truth": f"{seed}-{number}.npz", "rhythm": case.rhythm}
            )
    write_table(folder / "answers.tsv", ["subject", "group", "truth", "rhythm"], rows)
    write_table(folder / "subjects.tsv", ["subject", "heart", "torso", "electrodes", "signals"], rows)
    return folder / "subjects.tsv"


def _stated_electrodes(heart: Surface, muscle: Muscle) -> dict[str, Array]:
    skin_mm, wall = standard_adult.chest().sample(4000)[0], muscle.wall
    below_base = muscle.exposed & (wall.height < 0.9)
    faces = {"sock": wall.to_epicardium_mm, "endo": wall.to_lv_mm}
    stated = {
        layout: heart.closest(farthest_points(muscle.points_mm[below_base & (gap_mm < 1)], LEADS[layout]))[0]
        for layout, gap_mm in faces.items()
    }
    body_mm = farthest_points(skin_mm[np.abs(skin_mm[:, 2]) < 150], LEADS["body"])
    return stated | {"sock17": stated["sock"][:17], "body": body_mm, "ecg": standard_adult.electrodes_mm()}


def _touching_mm(muscle: Muscle, stated_mm: Array, rng: np.random.Generator) -> Array:
    """A catheter rests on whatever it meets first, and not always firmly."""
    candidates = np.flatnonzero(muscle.endocardium & (muscle.wall.to_lv_mm < muscle.wall.to_rv_mm))
    near_mm = stated_mm + rng.normal(0, conductor.CONTACT_SD_MM, stated_mm.shape)
    met_mm = muscle.points_mm[candidates[KDTree(muscle.points_mm[candidates]).query(near_mm)[1]]]
    frame = muscle.frame
    inward = frame.apex_mm + 0.6 * frame.length_mm * frame.axes[2] - met_mm
    return met_mm + inward / np.linalg.norm(inward, axis=1, keepdims=True) * (
        0.6 + rng.exponential(0.6, (len(met_mm), 1))
    )


def _write_truth(path: Path, muscle: Muscle, case: Case, rng: np.random.Generator) -> TrueBeat:
    scar = dead = np.zeros(len(muscle.points_mm), bool)
    if case.layer:
        territory = str(rng.choice(list(infarct.TERRITORIES)))
        scar, dead = infarct.infarct(muscle, territory, case.layer, rng.uniform(*case.share_of_lv), rng)
    origin_mm = np.full(3, np.nan)
    if case.rhythm == "paced":
        gap_mm = KDTree(muscle.points_mm[scar]).query(muscle.points_mm, distance_upper_bound=10)[0]
        origin_mm = rng.choice(muscle.points_mm[muscle.exposed & (gap_mm > 10) & (muscle.wall.height < 0.85)])
        stimulus_ms = stimuli.paced_ms(muscle, origin_mm)
    else:
        stimulus_ms = stimuli.conducted_ms(muscle, case.rhythm, rng)
    beat = true_beat(muscle, stimulus_ms, scar, dead, int(rng.integers(2**31)))
    chosen = rng.choice(len(scar), TRUTH_POINTS)
    activation_ms, apd_ms = activation_and_duration_ms(beat.potential[:, chosen])
    np.savez(
        path,
        points=muscle.points_mm[chosen],
        activation_ms=activation_ms,
        apd_ms=apd_ms,
        scar=scar[chosen],
        scar_ml=scar.sum() * muscle.voxels.spacing_mm**3 / 1000,
        scar_share_of_lv=scar[muscle.wall.region != RV_FREE_WALL].mean(),
        origin=origin_mm,
    )
    return beat
