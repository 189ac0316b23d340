"""The columns fit_group and known_scar, from the sheet to the workflow's jobs."""

import pytest
from running import write_sheet

from tepi.errors import InputError
from tepi.inputs.sheet import read_sheet
from tepi.workflow.study import Study


def sheet_of(folder, *changes):
    rows = [
        dict(subject=f"s{n}", heart="h.ply", electrodes="e.csv", signals=f"{n}.csv") | own
        for n, own in enumerate(changes)
    ]
    for name in ("h.ply", "e.csv", "a.vtu", *(row["signals"] for row in rows)):
        (folder / name).write_text(name)
    return write_sheet(folder / "sheet.tsv", rows)


def keys(folder, sheet, **settings):
    study = Study({"sheet": sheet, **settings}, folder)
    return [chain["findings"].key(study.checksums(chain["findings"].subject)) for chain in study.chains]


def test_a_group_is_one_estimate_that_depends_on_each_of_its_files_and_no_others(tmp_path):
    sheet = sheet_of(tmp_path, {"fit_group": "P1"}, {"fit_group": "alone"}, {"fit_group": "p1"}, {})
    estimates = [chain["estimate"] for chain in Study({"sheet": sheet}, tmp_path).chains]
    assert estimates[0] is estimates[2]
    assert len(set(estimates)) == 3
    before, filtered = keys(tmp_path, sheet), keys(tmp_path, sheet, estimator="rrsr")
    (tmp_path / "2.csv").write_text("another beat")
    assert [old != new for old, new in zip(before, keys(tmp_path, sheet))] == [True, False, True, False]
    assert filtered[1] == keys(tmp_path, sheet, estimator="rrsr")[1]


def test_the_labels_of_a_known_scar_reach_the_estimate_and_those_of_a_reference_do_not(tmp_path):
    def estimate(column, labels):
        sheet = sheet_of(tmp_path, {column: "a.vtu", "scar_labels": labels})
        return Study({"sheet": sheet}, tmp_path).chains[0]["estimate"].recipe

    assert estimate("known_scar", "1") != estimate("known_scar", "2")
    assert estimate("reference_scar", "1") == estimate("reference_scar", "2")


@pytest.mark.parametrize(
    "changes, message",
    [
        ([{}, {"heart": "other.ply"}], "differ in heart"),
        ([{"known_scar": "none"}, {}], "differ in known_scar"),
        ([{}] * 13, "at most 12"),
    ],
)
def test_rows_that_cannot_be_one_heart_are_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"the fit_group 'g' .*{message}"):
        read_sheet(sheet_of(tmp_path, *(own | {"fit_group": "g"} for own in changes)))


def test_columns_of_the_users_own_with_like_names_still_pass_through(tmp_path):
    own = {"group": "control", "scar": "yes", "known_mi": "no"}
    assert read_sheet(sheet_of(tmp_path, own))[0].extra == own


def test_an_ecg_alone_can_be_known_to_have_no_scar_but_has_no_frame_for_a_mask(tmp_path):
    alone = {"heart": "", "electrodes": ""}
    assert read_sheet(sheet_of(tmp_path, alone | {"known_scar": "NONE"}))[0].known_scar_free
    with pytest.raises(InputError, match="heart is empty, but the row has known_scar"):
        read_sheet(sheet_of(tmp_path, alone | {"known_scar": "a.vtu"}))
