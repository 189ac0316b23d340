"""How small and how deep a scar can be and still be found from the body surface: detection_limit.py DIR."""

import csv
import sys
from pathlib import Path

import numpy as np

from tepi.cli import main as tepi
from tepi.phantoms.cohort import Phantom, write_phantoms
from tepi.phantoms.simulate import PhantomScar

RADII_MM = 16, 26
DEPTHS = {"transmural": (0, 1), "subendocardial": (0, 0.5), "mid-wall": (0.3, 0.7)}
PACING = 20, 0.3, 0.0


def phantoms():
    yield Phantom("sinus-none-0", on_body=True)
    yield Phantom("sinus-transmural-10", on_body=True, scar=PhantomScar(radius_mm=10, surviving_share=0.1))
    for radius_mm in RADII_MM:
        for name, depths in DEPTHS.items():
            scar = PhantomScar(radius_mm=radius_mm, depths=depths, surviving_share=0.1)
            yield Phantom(f"sinus-{name}-{radius_mm}", on_body=True, scar=scar)
        scar = PhantomScar(radius_mm=radius_mm, surviving_share=0.1)
        yield Phantom(f"paced-transmural-{radius_mm}", on_body=True, scar=scar, pacing=PACING)


def rows(path):
    return {row["subject"]: row for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t")}


def main(out):
    folder = out / ".phantoms"
    tepi(["run", str(write_phantoms(folder, tuple(phantoms()))), "--out", str(out)])
    tepi(["validate", str(folder / "answers.tsv"), str(out)])
    found = rows(out / "cohort.tsv")
    scores = rows(out / "validation.tsv")
    print("beat-depth-radius         true_ml  verdict       found_ml  dice")
    for name in sorted(found):
        true_ml = np.load(folder / f"{name}.npz")["scar_ml"]
        row = found[name]
        print(f"{name:25} {true_ml:7.1f}  {row['scar_status']:13} {row['scar_volume_ml']:>8}  {scores[name]['dice']}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
