"""Which labels and tags are wall."""

import meshio
import numpy as np
import pytest

from tepi.anatomy.tissues import sort_tissues
from tepi.errors import InputError
from tepi.inputs.geometry import read_heart
from tepi.inputs.sheet import Subject

WALL = {"lv wall", "rv wall", "scar", "core"}
ACDC = ["lv wall", "lv blood", "rv blood"]
STYLES = {
    "LV alone": ["lv wall", "lv blood"],
    "ACDC": ACDC,
    "EMIDEC": ["lv wall", "lv blood", "scar", "core"],
    "ACDC with scar": [*ACDC, "scar"],
    "both walls": [*ACDC, "rv wall"],
    "both walls with scar": [*ACDC, "rv wall", "scar"],
    "MM-WHS": [*ACDC, "left atrium", "right atrium", "aorta"],
    "left heart": ["lv wall", "lv blood", "left atrium", "aorta"],
    "walls alone": ["lv wall", "rv wall", "scar"],
    "in a bath": ["bath", *ACDC, "rv wall"],
    "walls in a bath": ["bath", "lv wall", "rv wall"],
}
CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)])


def parts(sizes_mm, cavity_mm=24, wall_mm=10, rv_mm=22, scar_depths=(0, 1)):
    """Masks of a heart whose base is at z = 0, and whose RV lies towards +x."""
    spans_mm = (-56, 88), (-56, 56), (-104, 56)
    x, y, z = np.meshgrid(*(np.arange(*span, size) for span, size in zip(spans_mm, sizes_mm)), indexing="ij")

    def cup(centre_x, *radii_mm):
        return (z < 0) & (((x - centre_x) / radii_mm[0]) ** 2 + (y / radii_mm[1]) ** 2 + (z / radii_mm[2]) ** 2 < 1)

    def lv(depth):
        return cup(0, *(np.array([cavity_mm, cavity_mm, 72]) + depth * wall_mm))

    def rv(beyond_mm):
        outer_mm = cavity_mm + wall_mm
        return cup(15, *(np.array([outer_mm + rv_mm - 15, outer_mm - 2, 66]) + beyond_mm)) & ~lv(1)

    scar = lv(scar_depths[1]) & ~lv(scar_depths[0]) & (y > np.abs(x)) & (z < -15)
    return {
        "bath": (x > -54) & (x < 82) & (np.abs(y) < 52) & (z > -100) & (z < 20),
        "lv wall": lv(1) & ~lv(0),
        "lv blood": lv(0),
        "rv blood": rv(0),
        "rv wall": rv(5) & ~rv(0),
        "scar": scar,
        "core": scar & (np.abs(x) < 6) & (np.abs(z + 35) < 7) & lv(0.7),
        "left atrium": (z >= 0) & (np.hypot(np.hypot(x + 6, y + 6), z - 16) < 24),
        "right atrium": (z >= 0) & (np.hypot(np.hypot(x - 46, y), z - 16) < 23),
        "aorta": (z >= 0) & (z < 50) & (np.hypot(x - 10, y - 18) < 12),
    }


def painted(masks, numbers):
    labels = np.zeros(masks["bath"].shape, np.int16)
    for name, number in numbers.items():
        labels[masks[name]] = number
    return labels


@pytest.mark.parametrize("style", STYLES)
def test_the_wall_is_found_whatever_the_numbers_and_proportions(style, rng):
    for trial in range(6):
        sizes_mm = np.array([2.5, 2.5, (2.5, 8)[trial % 2]])
        shape = rng.uniform(15, 30), rng.uniform(7, 16), rng.uniform(11, 28), [(0, 1), (0, 0.5), (0.5, 1)][trial % 3]
        numbers = dict(zip(STYLES[style], rng.choice(900, 8, replace=False) + 1))
        labels = painted(parts(sizes_mm, *shape), numbers)
        found = sort_tissues(labels, sizes_mm)
        assert {name for name in numbers if numbers[name] in found.wall} == {
            name for name in WALL & set(numbers) if numbers[name] in labels
        }, shape
        if "rv blood" in numbers:
            np.testing.assert_allclose(found.rv_blood, np.argwhere(labels == numbers["rv blood"]).mean(axis=0), atol=1)
        else:
            assert found.rv_blood is None


def test_one_label_may_serve_both_walls_and_another_both_pools():
    sizes_mm = np.full(3, 2.5)
    labels = painted(parts(sizes_mm), {"lv wall": 2, "rv wall": 2, "lv blood": 1, "rv blood": 1})
    assert sort_tissues(labels, sizes_mm).wall == [2]


def test_solid_ventricles_are_not_taken_for_a_wall():
    sizes_mm = np.full(3, 2.5)
    with pytest.raises(InputError, match="wall_labels"):
        sort_tissues(painted(parts(sizes_mm), {"lv wall": 1, "lv blood": 1, "rv blood": 2}), sizes_mm)


def hexahedra(path, numbers, with_fibres=(), name="elemTag"):
    """Returns a row of the sheet, and the wall's volume in mL."""
    labels = painted(parts(np.full(3, 4.0), wall_mm=12), numbers)
    voxels, shape = np.argwhere(labels), np.array(labels.shape) + 1
    cells = np.ravel_multi_index((voxels[:, None] + CORNERS).T, shape).T
    data = {name: [labels[labels != 0]]} if name else {}
    if with_fibres:
        data["fibres"] = [np.outer(np.isin(labels[labels != 0], with_fibres), [1.0, 0, 0])]
    meshio.Mesh(4.0 * np.argwhere(np.ones(shape)), [("hexahedron", cells)], cell_data=data).write(path)
    wall = np.isin(labels, [numbers[part] for part in WALL & set(numbers)])
    return Subject(subject="s", heart=[path], signals=[path]), wall.sum() * 0.064


@pytest.mark.parametrize(
    ("with_fibres", "wall_labels"), [((), []), ((), [1, 4, 5, 9]), ((1, 4, 5), []), ((1, 4), [])], ids=str
)
def test_a_meshs_blood_is_left_out_and_its_scar_kept(tmp_path, with_fibres, wall_labels):
    numbers = {"lv wall": 1, "lv blood": 2, "rv blood": 3, "rv wall": 4, "scar": 5}
    subject, wall_ml = hexahedra(tmp_path / "a.vtu", numbers, with_fibres)
    heart = read_heart(subject.model_copy(update={"wall_labels": wall_labels}))
    assert heart.surface.volume_ml == pytest.approx(wall_ml, rel=0.02)
    assert any("no label 9" in note for note in heart.notes) == bool(wall_labels)


@pytest.mark.parametrize(("name", "problem"), [(None, "no tags"), ("region", "no label is wall")])
def test_wall_labels_that_cannot_apply_are_refused(tmp_path, name, problem):
    subject, _ = hexahedra(tmp_path / "a.vtu", {"lv wall": 1, "rv wall": 2}, name=name)
    with pytest.raises(InputError, match=problem):
        read_heart(subject.model_copy(update={"wall_labels": [7]}))
