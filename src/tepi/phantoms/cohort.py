"""Phantom subjects written out as a user's files would be, with their answers beside them."""

from dataclasses import dataclass
from pathlib import Path

import meshio
import numpy as np

from tepi.anatomy.heart import Heart, build_heart
from tepi.anatomy.paths import wall_paths
from tepi.arrays import Array
from tepi.forward.lead_field import build_lead_field
from tepi.phantoms import body
from tepi.phantoms.simulate import PhantomBeat, PhantomScar, node_at, record, simulate_beat
from tepi.results.files import write_table
from tepi.settings import AnatomySettings, ForwardSettings

FINE_GRID_NODES = 26_000
# On the body, and on the heart.
ELECTRODE_COUNTS = {"body": (120, 0), "epicardial": (0, 170), "mixed": (120, 24)}
PLACEMENT_ERRORS_MM = 4.0, 1.0


@dataclass(frozen=True)
class Phantom:
    name: str
    on_body: bool
    scar: PhantomScar | None = None
    pacing: tuple[float, float, float] | None = None
    """Angle in degrees, height and depth of a site in the LV."""
    on_heart_too: bool = False

    @property
    def layout(self) -> str:
        return "mixed" if self.on_heart_too else "body" if self.on_body else "epicardial"


DEMO = (
    Phantom("healthy", on_body=False),
    Phantom("scarred", on_body=False, scar=PhantomScar()),
    Phantom("paced", on_body=True, pacing=(150, 0.6, 1.0)),
)


def write_phantoms(folder: Path, phantoms: tuple[Phantom, ...] = DEMO, grid_nodes: int = FINE_GRID_NODES) -> Path:
    """Write subjects.tsv and answers.tsv, with all that they name. Returns the sheet.

    As in life, the files leave out the lungs, and the electrodes are not quite where the files say.
    """
    folder.mkdir(parents=True, exist_ok=True)
    heart = build_heart(body.biventricle(), 200, AnatomySettings(grid_nodes=grid_nodes))
    torso = body.torso()
    for name, surface in (("heart", heart.surface), ("torso", torso)):
        meshio.Mesh(surface.vertices_mm, [("triangle", surface.faces.astype(np.int32))]).write(folder / f"{name}.vtu")
    paths = wall_paths(heart)
    potentials = {}
    rng = np.random.default_rng(0)
    for layout in sorted({phantom.layout for phantom in phantoms}):
        on_body, on_heart = ELECTRODE_COUNTS[layout]
        stated_mm = np.vstack(
            [body.body_electrodes_mm(torso, on_body or 1)[:on_body], body.epicardial_electrodes_mm(heart, on_heart)]
        )
        write_electrodes(folder / f"{layout}-electrodes.tsv", stated_mm)
        errors_mm = np.repeat(PLACEMENT_ERRORS_MM, ELECTRODE_COUNTS[layout])[:, None]
        true_mm = stated_mm + rng.normal(0, errors_mm, stated_mm.shape)
        kinds = np.arange(len(stated_mm)) >= on_body
        field = build_lead_field(heart, torso, body.lungs(), true_mm, ForwardSettings(), kinds)
        potentials[layout] = [field.potentials[:, kinds == kind] for kind in np.unique(kinds)]
    subjects = []
    for seed, phantom in enumerate(phantoms):
        pacing_node = node_at(heart, *phantom.pacing) if phantom.pacing else None
        beat = simulate_beat(heart, paths, phantom.scar, pacing_node)
        signals_mv = np.hstack([record(heart, beat, own, seed=seed) for own in potentials[phantom.layout]])
        write_signals(folder / f"{phantom.name}.csv", signals_mv)
        _write_answer(folder / f"{phantom.name}.npz", heart, beat, pacing_node)
        subjects.append(
            {
                "subject": phantom.name,
                "heart": "heart.vtu",
                "torso": "torso.vtu" if phantom.on_body else "",
                "electrodes": f"{phantom.layout}-electrodes.tsv",
                "signals": f"{phantom.name}.csv",
                "group": phantom.name,
                "truth": f"{phantom.name}.npz",
            }
        )
    write_table(folder / "answers.tsv", ["subject", "group", "truth"], subjects)
    write_table(folder / "subjects.tsv", ["subject", "heart", "torso", "electrodes", "signals"], subjects)
    return folder / "subjects.tsv"


def write_electrodes(path: Path, positions_mm: Array, names: list[str] | None = None) -> None:
    names = names or _numbered(len(positions_mm))
    write_table(
        path, ["name", "x", "y", "z"], [dict(name=n, x=x, y=y, z=z) for n, (x, y, z) in zip(names, positions_mm)]
    )


def write_signals(path: Path, signals_mv: Array, names: list[str] | None = None) -> None:
    header = ",".join(["time_ms", *(names or _numbered(signals_mv.shape[1]))])
    np.savetxt(path, np.column_stack([np.arange(len(signals_mv)), signals_mv]), "%.5g", ",", header=header, comments="")


def _numbered(count: int) -> list[str]:
    return [f"E{index + 1}" for index in range(count)]


def _write_answer(path: Path, heart: Heart, beat: PhantomBeat, pacing_node: int | None) -> None:
    grid = heart.grid
    # Drawn by volume, so that a count of points is a measure of tissue.
    chosen = np.random.default_rng(0).choice(len(grid.volume_ml), 6000, p=grid.volume_ml / grid.volume_ml.sum())
    np.savez(
        path,
        points=grid.points_mm[chosen],
        activation_ms=beat.activation_ms[chosen],
        apd_ms=beat.duration_ms[chosen],
        scar=beat.scar[chosen],
        scar_ml=grid.volume_ml[beat.scar].sum(),
        origin=np.full(3, np.nan) if pacing_node is None else grid.points_mm[pacing_node],
    )
