"""WFDB records, written byte by byte as the format's manual describes them."""

import numpy as np
import pytest

from tepi.errors import InputError
from tepi.formats import wfdb_records
from tepi.formats.companions import companion_files
from tepi.formats.recordings import read_recording

COUNTS = np.random.default_rng(0).integers(-2000, 2000, (400, 2))


def write_record(path, counts=COUNTS, first_line=None, gain="1000/mV", names=("I", "II"), encoding="utf-8"):
    counts.astype("<i2").tofile(path.with_suffix(".dat"))
    lines = [first_line or f"{path.stem} {len(names)} 500 {len(counts)}"]
    lines += [f"{path.stem}.dat 16 {gain} 16 0 0 0 0 {name}" for name in names]
    path.write_text("\r\n".join([*lines, "# Âge: 61"]), encoding, errors="replace")
    return path


@pytest.mark.parametrize(
    "gain, encoding",
    [
        ("1/µV", "utf-8"),
        ("1/μV", "utf-8"),
        ("1/µV", "latin-1"),
        ("1(0)/uV", "ascii"),
        ("1E6/V", "ascii"),
        ("1000", "ascii"),
    ],
)
def test_units_are_read_in_any_spelling(tmp_path, gain, encoding):
    recording = read_recording(write_record(tmp_path / "a.hea", gain=gain, encoding=encoding))
    np.testing.assert_allclose(recording.signals_mv, COUNTS / 1000)
    assert (recording.names, recording.notes) == (["I", "II"], [])


@pytest.mark.parametrize(
    "line",
    [
        "a.dat 2 500 400 01-Jan-2001 12:00:00",
        "a 2 500 400 12:00:00 2001",
        "a 2 500/1000(3) 400",
        "other 2 5e2",
        "a 2 500 0",
    ],
)
def test_odd_first_lines_and_file_names_are_read(tmp_path, line):
    (folder := tmp_path / "run [1]").mkdir()
    recording = read_recording(write_record(folder / "é.v1.hea", first_line=line))
    assert recording.step_ms == 2
    np.testing.assert_allclose(recording.signals_mv, COUNTS / 1000)


@pytest.mark.parametrize(
    "changes, complaint",
    [
        ({"first_line": "a 2 500Hz 400"}, "line 1 is not"),
        ({"first_line": "a 3 500 400"}, "line 1 announces 3 signals"),
        ({"gain": "1000,5/mV"}, "line 2 is not"),
        ({"first_line": "a 2 500 900"}, "signal files are whole"),
        ({"first_line": "a 2 500 90000000000"}, "the limit is"),
    ],
)
def test_a_wrong_header_is_told_its_own_mend(tmp_path, changes, complaint):
    with pytest.raises(InputError, match=complaint):
        read_recording(write_record(tmp_path / "a.hea", **changes))


def test_every_sample_of_a_frame_is_kept_and_a_slower_signal_is_interpolated(tmp_path, monkeypatch):
    monkeypatch.setattr(wfdb_records, "BLOCK_VALUES", 100)
    frames = np.c_[COUNTS[:, 0].reshape(-1, 4), COUNTS[:, 1].reshape(-1, 4), np.arange(0, 400, 4)]
    frames.astype("<i2").tofile(tmp_path / "a.dat")
    (path := tmp_path / "a.hea").write_text("a 3 125 100\na.dat 16x4 1000(10)\na.dat 16x4 1000 16 10\na.dat 16 1")
    recording = read_recording(path)
    assert (recording.step_ms, recording.names) == (2, None)
    np.testing.assert_allclose(recording.signals_mv[:, :2], (COUNTS - 10) / 1000)
    np.testing.assert_allclose(recording.signals_mv[:397, 2], np.arange(397))


def test_packed_samples_are_read_across_blocks_and_an_invalid_one_is_empty(tmp_path, monkeypatch):
    monkeypatch.setattr(wfdb_records, "BLOCK_VALUES", 90)
    counts = COUNTS.copy()
    counts[7, 1] = -2048
    one, other = (counts & 0xFFF).T
    np.c_[one & 255, one >> 8 | (other >> 8) << 4, other & 255].astype("u1").tofile(tmp_path / "a.dat")
    (path := tmp_path / "a.hea").write_text("a 2 360\na.dat 212 0\na.dat 212 200")
    recording = read_recording(path)
    np.testing.assert_allclose(recording.signals_mv, np.where(counts == -2048, np.nan, counts / 200))
    assert "states no gain" in recording.notes[0]


def test_segments_are_joined_by_name_and_all_their_files_are_inputs(tmp_path):
    write_record(tmp_path / "one.hea", COUNTS[:100])
    write_record(tmp_path / "two.hea", COUNTS[100:, ::-1], gain="1/µV", names=("II", "I"))
    (tmp_path / "layout.hea").write_text("layout 2 500 0\n~ 0 1/mV 16 0 0 0 0 I\n~ 0 1/mV 16 0 0 0 0 II")
    (path := tmp_path / "a.hea").write_text("a/3 2 500 400\nlayout 0\none 100\ntwo 300")
    np.testing.assert_allclose(read_recording(path).signals_mv, COUNTS / 1000)
    assert [file.name for file in companion_files(path)] == ["layout.hea", "one.hea", "one.dat", "two.hea", "two.dat"]


def test_the_awkward_records_hold_the_same_samples(reference_data):
    plain = read_recording(reference_data / "awkward/wfdb-frames/plain.hea")
    for name in ("x4", "x8"):
        framed = read_recording(reference_data / f"awkward/wfdb-frames/{name}.hea")
        assert framed.step_ms == plain.step_ms
        np.testing.assert_array_equal(framed.signals_mv, plain.signals_mv)
    for name in ("dotted", "year"):
        assert read_recording(reference_data / f"awkward/wfdb-header-variants/{name}.hea").signals_mv.shape == (
            1500,
            12,
        )
