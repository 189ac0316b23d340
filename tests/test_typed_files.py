"""Tables, sheets and YAML as people type them give the meant value, or a message that names the cause."""

import csv
from argparse import Namespace

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tepi.cli.options import chosen_settings
from tepi.errors import InputError
from tepi.formats import signal_tables
from tepi.formats.recordings import read_recording
from tepi.formats.yaml_files import read_settings_file
from tepi.inputs.sheet import read_rows, read_sheet

HEADER, FILES = ["subject", "heart", "torso", "signals"], ["h.ply", "t.ply", "s.csv"]


def written(folder, text, name="typed.csv"):
    (folder / name).write_text(text)
    return folder / name


def sheet_with(folder, cells):
    row = dict(zip(HEADER, ["A", *FILES])) | cells
    return written(folder, "\t".join(row) + "\n" + "\t".join(row.values()))


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("notes", [['"large', "ok", "ok"], ['"', '"', "ok"], ['"a', "b", 'c"'], ["a", "b", '"']])
def test_a_stray_quotation_mark_never_swallows_rows(tmp_path, separator, place, notes):
    rows = [list(HEADER), *([name, *FILES] for name in "ABC")]
    for row, note in zip(rows, ["note", *notes]):
        row.insert(place, note)
    line = next(number for number, note in enumerate(notes, 2) if note.startswith('"'))
    with pytest.raises(InputError, match=f"line {line}: a quotation mark"):
        read_sheet(written(tmp_path, "\n".join(map(separator.join, rows))))


@pytest.mark.parametrize("separator", "\t,;")
def test_quoted_notes_are_kept_as_a_spreadsheet_saves_them(tmp_path, separator):
    notes = ['a 5" scar', "first, then;\nsecond, too", '"so" called']
    with (path := tmp_path / "s.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [[*HEADER, "note"], *([name, *FILES, note] for name, note in zip("ABC", notes))]
        )
    assert [subject.extra["note"] for subject in read_sheet(path)] == notes


def test_a_hash_is_a_comment_unless_it_could_be_a_value(tmp_path):
    rows = "subject,heart,torso,signals\n#007,h,t,s\n#1-sinus,h,t,s\n# 2,h,t,s\n#3 was withdrawn\nA,h,t,s\n"
    assert [subject.subject for subject in read_sheet(written(tmp_path, rows))] == ["A"]
    with pytest.raises(InputError, match="line 7 starts with '#2'"):
        read_sheet(written(tmp_path, rows + "#2,h,t,s"))
    for cell in ("#02", "#N/A"):
        with pytest.raises(InputError, match="could be a value or a comment"):
            read_sheet(written(tmp_path, f"case,subject,heart,torso,signals\n1,A,h,t,s\n{cell},B,h,t,s"))


def test_a_workbooks_percentage_is_read_as_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([*HEADER, "reference_extent_percent"])
    for name, value, shown in (("A", 0.29, "0%"), ("B", 1, "0.0%"), ("C", 29, '0"%"'), ("D", 0.5, "General")):
        book.active.append([name, *FILES, value])
        book.active.cell(book.active.max_row, 5).number_format = shown
    book.save(tmp_path / "s.xlsx")
    assert [subject.reference_extent_percent for subject in read_sheet(tmp_path / "s.xlsx")] == [29, 100, 29, 0.5]


@pytest.mark.parametrize(
    "text, expected",
    [
        ("time_ms\tA\tB\n0\t1,250\t0,5\n1\t2\tNA", [[1.25, 0.5], [2, np.nan]]),
        ("time_ms;A;B\n0;1,250;2,000\n1;3,500;4,000", [[1.25, 2], [3.5, 4]]),
        ("time_ms,A,B\n0,1.250,2\n1,3,4", [[1.25, 2], [3, 4]]),
        (",A_uV,time_ms,B [µ V],day\n7,1250,0,2000,01.02.2020\n8,3000,1,4000,01.02.2020", [[1.25, 2], [3, 4]]),
    ],
)
def test_numbers_whose_marks_are_clear_are_read(tmp_path, text, expected):
    recording = read_recording(written(tmp_path, text))
    assert recording.names == ["A", "B"]
    np.testing.assert_allclose(recording.signals_mv, expected)


@pytest.mark.parametrize(
    "text, complaint",
    [
        ('time_ms,A,B\n0,850,1.5\n1,"1,250",2', "line 3: .*could be 1.25 or 1250"),
        ("time_ms\tA\tB\n0\t850\t1\n1\t1,250\t2", "line 3: .*could be 1.25 or 1250"),
        ("time_ms;A;B\n0;850;1,5\n1;1.250;2", "line 3: .*could be 1.25 or 1250"),
        ("time_ms;A;B\n0;850;1\n1;1.250;2", "line 3: .*could be 1.25 or 1250"),
        ("time_ms;A;B\n0;1.250,5;1\n1;1.300,5;2", "line 2: .*not a number.*thousands mark"),
        ("time_ms,A,B\n0,12 uV,1\n1,13 uV,2", "line 2: '12 uV' in column 'A'"),
        ("time_ms,A,B\n0,#REF!,1\n1,#REF!,2", "in column 'A' is not a number"),
        ("time_ms,I,II\n0,off,1\n1,off,2", "in column 'I' is not a number"),
        ("time_ms,A,,B\n0,1,2,3\n1,1,2,3", "column 3, which has no heading"),
        ('time_ms,A,B,note\n0,1,2,a\n1,1,2,""""', "line 3 has a ditto mark"),
    ],
)
def test_a_leads_doubtful_numbers_are_refused(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_recording(written(tmp_path, text))


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    counts=st.lists(st.integers(-999_999, 999_999), min_size=6, max_size=6),
    separator=st.sampled_from("\t;,"),
    marks=st.sampled_from([".", ",", ".,", ",."]),
    decimals=st.integers(0, 4),
)
def test_no_way_of_writing_numbers_changes_their_value(tmp_path_factory, counts, separator, marks, decimals):
    """`marks` are the decimal mark and any thousands mark. The times show the decimal mark."""
    values = np.reshape(counts, (3, 2)) / 10**decimals
    table = str.maketrans({".": marks[0], ",": marks[1:]})
    with (path := tmp_path_factory.mktemp("numbers") / "s.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["time_ms", "A", "B"])
        for time_ms, row in enumerate(values):
            writer.writerow(text.translate(table) for text in (f"{time_ms:.1f}", *(f"{x:,.{decimals}f}" for x in row)))
    if len(marks) == 2 and np.abs(values).max() >= 1000:
        with pytest.raises(InputError, match="thousands mark"):
            read_recording(path)
    else:
        np.testing.assert_allclose(read_recording(path).signals_mv, values)


def test_a_column_is_judged_over_all_its_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(signal_tables, "BLOCK_CELLS", 6)
    with pytest.raises(InputError, match="line 2: 'off' in column 'A'"):
        read_recording(written(tmp_path, "time_ms,A,B\n0,off,1\n1,off,1\n2,3,1\n3,4,1"))


@pytest.mark.parametrize(
    "heading, cell, meant",
    [
        ("bad_channels", "3", "bad_leads"),
        ("Excluded Electrodes", "3", "bad_leads"),
        ("bad_chanels", "3", "bad_leads"),
        ("fibers", "f.csv", "fibres"),
        ("fiber_file", "f.csv", "fibres"),
        ("qrs_onset", "12", "qrs_onset_ms"),
        ("QRS onset (s)", "1", "qrs_onset_ms"),
        ("onset_ms", "12", "qrs_onset_ms"),
        ("t_end", "400", "t_end_ms"),
        ("lnugs", "l.ply", "lungs"),
        ("rythm", "paced", "rhythm"),
        ("ref_scar", "s.nii", "reference_scar"),
        ("units", "cm", "length_unit"),
        ("unit", "µV", "signal_unit"),
        ("Fs", "2048", "sampling_rate_hz"),
    ],
)
def test_a_heading_that_was_meant_for_tepi_is_refused(tmp_path, heading, cell, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        read_sheet(sheet_with(tmp_path, {heading: cell}))


def test_clinical_columns_pass_through_and_spacing_in_a_heading_means_nothing(tmp_path):
    extra = {"unit": "ICU", "FS": "31", "heart_rate": "120", "scar": "yes", "site": "Leeds", "qrs_ms": "96"}
    extra |= {"qrs_end_ms": "300", "p_onset_ms": "20", "end": "death", "patient": "7", "onset": "sudden"}
    [subject] = read_sheet(sheet_with(tmp_path, extra | {"BadLeads": "V1", "QRS onset [ms]": "12,5"}))
    assert (subject.extra, subject.bad_leads, subject.qrs_onset_ms) == (extra, ["V1"], 12.5)


@pytest.mark.parametrize(
    "cells, complaint",
    [
        ({"registration": "m.txt"}, "registration applies only"),
        ({"signal_variable": "ecg"}, "signal_variable applies only"),
        ({"scar_labels": "3"}, "scar_labels applies only"),
        ({"heart": "a.nii|b.ply"}, "joins a segmentation"),
        ({"signals": "1_car.txt", "electrodes": "e.csv"}, "electrodes does not apply"),
        ({"signals": "1_car.txt", "signal_unit": "uV"}, "signal_unit does not apply"),
        ({"signals": "1_car.txt", "sampling_rate_hz": "500"}, "sampling_rate_hz does not apply"),
        ({"qrs_onset_ms": "1,250"}, "could be 1.25 or 1250"),
        ({"end_ms": "50%"}, "Write bare numbers"),
        ({"pacing_site": "1 2"}, "three numbers"),
        ({"pacing_site": "12,500 3 4", "length_unit": "um"}, "could be 12.5 or 12500"),
    ],
)
def test_a_cell_that_would_be_ignored_or_misread_is_refused(tmp_path, cells, complaint):
    with pytest.raises(InputError, match=f"line 2: .*{complaint}"):
        read_sheet(sheet_with(tmp_path, cells))


def test_values_that_a_cohort_shares_are_accepted_where_they_are_true(tmp_path):
    shared = {"length_unit": "cm", "signal_unit": "mV", "sampling_rate_hz": "1000", "skip_checks": "Shape|cables"}
    [subject] = read_sheet(sheet_with(tmp_path, shared | {"signals": "1_car.txt", "pacing_site": "1,5 2,125 3"}))
    assert (subject.skip_checks, subject.pacing_site) == (["shape", "cables"], (1.5, 2.125, 3))


def test_na_is_an_empty_cell_but_may_name_a_subject(tmp_path):
    [subject] = read_sheet(sheet_with(tmp_path, {"subject": "NA", "fibres": "NA", "end_ms": "n/a"}))
    assert (subject.subject, subject.fibres, subject.end_ms) == ("NA", None, None)


def test_every_problem_of_every_row_is_listed(tmp_path):
    rows = ["subject,heart,torso,signals,rhythm,end_ms", "../a,,t,s,fast,soon", "B,h,t,s,,", "b,h,,s,,", "C,h,t,s,,"]
    subjects, problems = read_rows(written(tmp_path, "\n".join(rows)))
    assert [subject.subject for subject in subjects] == ["B", "C"]
    causes = ["cannot name", "end_ms is", "rhythm is", "heart is empty", "appears twice"]
    assert all(cause in problem for cause, problem in zip(causes, problems, strict=True))


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("filter:\n  rank: 9\nseed: 1\nfilter:\n  spread: 2", "line 4 gives 'filter' twice"),
        ("filter:\n  rank: 9\nFilter.Rank: 3", "gives 'filter.rank' twice"),
        ("a: &a {b: *a}", "refers to itself"),
        ("a: " + "[" * 5000, "nested over"),
        (ALIAS_BOMB, "counting aliases"),
        ("seed: !!int x", "not valid YAML"),
    ],
    ids=range(6),
)
def test_doubtful_yaml_is_refused(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_settings_file(written(tmp_path, text, "s.yaml"))


def test_yaml_may_share_values(tmp_path):
    path = written(tmp_path, "a: &a {x: 1e-3, y: 2}\nb: {<<: *a, y: 3}", "s.yaml")
    assert read_settings_file(path) == {"a.x": 0.001, "a.y": 2, "b.x": 0.001, "b.y": 3}


def test_words_are_never_numbers_on_the_command_line():
    def given_as(*assignments):
        return chosen_settings(Namespace(config=None, set=assignments, estimator=None, points=None))

    chosen = given_as("findings.reports=off", "seed=010")
    assert (chosen.findings.reports, chosen.seed) == (False, 10)
    for assignment in ("filter.snr_db=off", "seed=yes", "seed=true", "seed=1:30", "seed=&a [*a]"):
        with pytest.raises(InputError):
            given_as(assignment)
