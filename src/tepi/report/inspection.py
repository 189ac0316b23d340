"""The pictures of `tepi check`."""

from pathlib import Path

import numpy as np

from tepi.errors import InputError
from tepi.formats.points import read_points
from tepi.inputs.checks import Inspection
from tepi.inputs.geometry import read_organ
from tepi.inputs.sheet import Subject
from tepi.report.geometry import three_views
from tepi.report.style import saved


def draw_inspection(path: Path, subject: Subject, found: Inspection) -> None:
    """As much as could be read, since a picture is most needed where the parts do not fit."""
    assert found.heart
    if placed := found.placement:
        torso, names, positions_mm = placed.torso, placed.electrodes.names, placed.electrodes.positions_mm
    else:
        torso = found.attempt(read_organ, subject.torso, subject, "torso", []) if subject.torso else None
        names, positions_mm = [], np.empty((0, 3))
        try:
            points = read_points(subject.electrodes[0], subject.length_unit)
            names, positions_mm = points.names, points.positions_mm
        except (InputError, IndexError):
            pass
    left_out = found.beat.left_out if found.beat else {}
    figure = three_views(
        found.heart.surface, torso, positions_mm, names, np.array([n not in left_out for n in names], bool)
    )
    figure.suptitle(subject.subject)
    saved(figure, path)
