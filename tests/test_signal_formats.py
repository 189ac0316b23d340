import fcntl
import tracemalloc

import edfio
import h5py
import numpy as np
import openpyxl
import pytest
import wfdb
from scipy.io import savemat

from tepi.errors import InputError
from tepi.formats import channels, edf
from tepi.formats.companions import companion_files
from tepi.formats.points import read_points
from tepi.formats.recordings import Recording, Stated, read_recording
from tepi.inputs.sheet import read_sheet
from tepi.signals.channels import match_channels
from tepi.signals.joining import joined
from tepi.signals.standard_leads import LIMB_LEADS

NAMES, RATE_HZ = ["A1", "A2", "A3"], 500
SIGNALS_MV = np.random.default_rng(0).normal(size=(1000, 3))


def write_signals(path):
    if path.suffix == ".csv":
        rows = [f"{2 * n};note;" + ";".join(map(str, 1000 * row)).replace(".", ",") for n, row in enumerate(SIGNALS_MV)]
        path.write_text("\ufeffPatient 3\r\n\r\nTime [ms];Event;A1 (µV);A2 (uV);A3 [uV]\r\n" + "\r\n".join(rows))
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        sheet = book.create_sheet()
        for row in (["Run 4"], [], ["time_s", *NAMES], *np.c_[np.arange(1000) / RATE_HZ, SIGNALS_MV].tolist()):
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".npz":
        np.savez_compressed(path, signals=SIGNALS_MV.T / 1000, names=NAMES, fs=RATE_HZ, unit="V")
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["ecg/data"], file["ecg/names"] = SIGNALS_MV, NAMES
            file["ecg/data"].attrs["sampling_rate"] = RATE_HZ
    elif path.name == "v5.mat":
        savemat(path, {"ecg": SIGNALS_MV, "Fs": RATE_HZ, "labels": np.array(NAMES, object)}, do_compression=True)
    elif path.name == "v73.mat":
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, values in (("potvals", SIGNALS_MV), ("samplefrequency", [[float(RATE_HZ)]])):
                file.create_dataset(f"ts/{name}", data=values).attrs["MATLAB_class"] = np.bytes_("double")
            file["ts"].attrs["MATLAB_class"] = np.bytes_("struct")
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    elif path.suffix == ".hea":
        wfdb.wrsamp(path.stem, RATE_HZ, ["mV"] * 3, NAMES, SIGNALS_MV, fmt=["16"] * 3, write_dir=str(path.parent))
    else:
        leads = [
            edfio.EdfSignal(1000 * mv, RATE_HZ, label=n, physical_dimension="uV") for n, mv in zip(NAMES, SIGNALS_MV.T)
        ]
        edfio.Edf([*leads, edfio.EdfSignal(np.arange(2.0), 1, label="SpO2")]).write(path)
    return path


FILES = "a.csv", "a.xlsx", "a.npz", "a.h5", "v5.mat", "v73.mat", "a.hea", "a.edf"


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_recording(tmp_path, name):
    recording = read_recording(write_signals(tmp_path / name))
    assert recording.step_ms == pytest.approx(2)
    assert recording.names == (None if name == "v73.mat" else NAMES)
    np.testing.assert_allclose(recording.signals_mv, SIGNALS_MV, atol=2e-4)


def test_a_bare_matrix_is_turned_by_the_number_of_electrodes_and_a_variable_can_be_named(tmp_path):
    np.save(tmp_path / "a.npy", SIGNALS_MV[:2])
    assert read_recording(tmp_path / "a.npy", Stated(rate_hz=500, channels=3)).signals_mv.shape == (2, 3)
    np.savez(tmp_path / "a.npz", raw=SIGNALS_MV, beat=SIGNALS_MV[:100], fs=RATE_HZ)
    with pytest.raises(InputError, match=r"several matrices \(raw, beat\).*signal_variable"):
        read_recording(tmp_path / "a.npz")
    assert len(read_recording(tmp_path / "a.npz", Stated(variable="Beat")).signals_mv) == 100


def test_files_are_joined_in_time_or_side_by_side():
    first = Recording(SIGNALS_MV, 2.0, 0.0, NAMES)
    later = joined([first, Recording(SIGNALS_MV[::-1, ::-1] + 5, 2.0, 0.0, NAMES[::-1])], 3)
    np.testing.assert_allclose(later.signals_mv, np.vstack([SIGNALS_MV, SIGNALS_MV[::-1]]), atol=1e-12)
    beside = joined([first, Recording(SIGNALS_MV[10:], 2.0, 20.0, ["B1", "B2", "B3"])], 6)
    np.testing.assert_array_equal(beside.signals_mv, np.tile(SIGNALS_MV[10:], 2))


def test_a_standard_ecg_gives_back_its_electrodes_potentials(rng):
    electrodes, potentials = ["RA", "LA", "LL", "V1", "V2"], rng.normal(size=(50, 5))
    potentials -= potentials[:, :3].mean(axis=1, keepdims=True)
    leads_mv = np.c_[potentials[:, :3] @ np.array([*LIMB_LEADS.values()]).T, potentials[:, 3:]]
    names = ["I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2"]
    sources = match_channels(Recording(leads_mv, 1, 0, names), electrodes, []).sources
    np.testing.assert_allclose(np.transpose([source.read(leads_mv) for source in sources.values()]), potentials)
    with pytest.raises(InputError, match="do not add up"):
        match_channels(Recording(leads_mv, 1, 0, ["II", "I", *names[2:]]), electrodes, [])


def test_a_workbook_is_a_sheet_and_keeps_leading_zeros(tmp_path):
    book = openpyxl.Workbook()
    for row in (["My cohort"], ["Subject", "Heart", "Electrodes", "Signals"], [7, "h.ply", "e.csv", "s.csv"]):
        book.active.append(row)
    book.active["A3"].number_format = "000"
    book.save(tmp_path / "cohort.xlsx")
    assert [subject.subject for subject in read_sheet(tmp_path / "cohort.xlsx")] == ["007"]


def test_a_small_file_that_unpacks_to_too_much_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("ecg", (10**6, 10**4), "f8", compression="gzip")
    with pytest.raises(InputError, match="bytes once unpacked"):
        read_recording(tmp_path / "a.h5")
    np.save(tmp_path / "a.npy", np.zeros((3000, 3000), np.int8))
    with pytest.raises(InputError, match="3,000 channels"):
        read_recording(tmp_path / "a.npy", Stated(rate_hz=1000))


def test_the_published_matlab_files(reference_data):
    folder = reference_data / "data/formats/matlab"
    utah = read_recording(folder / "Run0066-b1-cs.mat")
    assert (utah.signals_mv.shape, utah.step_ms) == ((571, 247), 1)
    assert 0 < len(utah.flagged) < 20
    vest = read_recording(folder / "bordeaux_Exp16_LVpacing_vest_excerpt.mat", Stated(variable="singleBeat"))
    assert (vest.signals_mv.shape, vest.step_ms, [*vest.flagged]) == ((673, 128), 1000 / 2048, [8, 43, 66, 118])
    with pytest.raises(InputError, match=r"SCIRun.*-v7"):
        read_points(folder / "scirun_written_daltorsoepi.mat")


def write_edf(path, counts, units=None, labels=None, digital_max=1000, onsets_s=None):
    """Write records of one second at 100 Hz, in which a count is half a unit."""
    width = 3 if path.suffix == ".bdf" else 2
    records = [
        record.T.astype("<i4").copy().view("u1").reshape(-1, 4)[:, :width].tobytes()
        for record in counts.reshape(-1, 100, counts.shape[1])
    ]
    labels = labels or [f"E{number}" for number in range(counts.shape[1])]
    units = units or [b"uV"] * len(labels)
    if onsets_s:
        labels, units = [*labels, "EDF Annotations"], [*units, b""]
        records = [data + f"+{onset}\x14\x14".encode().ljust(200, b"\0") for data, onset in zip(records, onsets_s)]
    count = len(labels)

    def fields(size, *values):
        return b"".join((value if isinstance(value, bytes) else str(value).encode()).ljust(size) for value in values)

    header = (b"\xffBIOSEMI" if width == 3 else fields(8, 0)) + fields(80, "X X X Jane_Roe", "Startdate X X X X")
    header += fields(8, "01.01.85", "00.00.00", 256 * (count + 1)) + fields(44, "EDF+D" if onsets_s else "")
    header += fields(8, len(records), 1) + fields(4, count) + fields(16, *labels) + fields(80, "") * count
    header += fields(8, *units) + b"".join(fields(8, limit) * count for limit in (-500, 500, -1000, digital_max))
    header += fields(80, "") * count + fields(8, 100) * count + fields(32, "") * count
    path.write_bytes(header + b"".join(records))
    return path


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
def test_edf_and_bdf_are_read_in_blocks_with_every_spelling_of_microvolts(tmp_path, rng, monkeypatch, name):
    monkeypatch.setattr(edf, "BLOCK_VALUES", 1500)
    counts = rng.integers(-1000, 1000, (500, 7))
    units = [b"uV", "µV".encode("latin-1"), "µV".encode(), "μV".encode(), b"mmHg", b"", b"Boolean"]
    recording = read_recording(write_edf(tmp_path / name, counts, units, [*"ABCDEF", "Status"]))
    assert (recording.names, recording.step_ms, sorted(recording.flagged)) == ([*"ABCDEF"], 10, [4, 5])
    np.testing.assert_allclose(recording.signals_mv[:, :4], counts[:, :4] / 2000, atol=1e-12)


def test_edf_with_a_gap_or_no_calibration_is_not_taken_at_face_value(tmp_path, monkeypatch):
    monkeypatch.setattr(edf, "BLOCK_VALUES", 600)
    path, counts = tmp_path / "a.edf", np.ones((400, 2), int)
    assert len(read_recording(write_edf(path, counts, onsets_s=[0, 1, 2, 3])).signals_mv) == 400
    with pytest.raises(InputError, match="has gaps"):
        read_recording(write_edf(path, counts, onsets_s=[0, 1, 7, 8]))
    assert read_recording(write_edf(path, counts, digital_max=-1000)).flagged[0] == "it is not calibrated"


def test_each_channel_of_a_matrix_has_its_own_unit_and_an_assumed_one_is_noted(tmp_path):
    np.savez(path := tmp_path / "a.npz", ecg=SIGNALS_MV * [1, 1000, 1e-3], fs=500, units=["mV", "microvolts", "V"])
    np.testing.assert_allclose(read_recording(path).signals_mv, SIGNALS_MV)
    assert read_recording(path).notes == []
    np.savez(path, ecg=SIGNALS_MV, fs=500)
    assert "taken to be in mV" in read_recording(path).notes[0]
    np.savez(path, ecg=SIGNALS_MV, fs=500, unit="counts")
    with pytest.raises(InputError, match="gives the unit 'counts'"):
        read_recording(path)


@pytest.mark.parametrize("name", ["v73.mat", "a.h5"])
def test_hdf5_is_read_where_it_cannot_be_locked(tmp_path, name):
    with write_signals(tmp_path / name).open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        np.testing.assert_allclose(read_recording(tmp_path / name).signals_mv, SIGNALS_MV)


def test_files_that_hdf5_links_to_are_inputs(tmp_path):
    source = write_signals(tmp_path / "source.h5")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["run"], file["loop"] = h5py.ExternalLink("source.h5", "/ecg"), file["/"]
    assert companion_files(path) == [source.resolve()]
    np.testing.assert_allclose(read_recording(path).signals_mv, SIGNALS_MV)
    source.unlink()
    with pytest.raises(InputError, match=r"links to .*source\.h5, which is missing"):
        read_recording(path)
    with h5py.File(path, "w") as file:
        layout = h5py.VirtualLayout(SIGNALS_MV.shape, "f8")
        layout[:] = h5py.VirtualSource("source.h5", "ecg/data", SIGNALS_MV.shape)
        file.create_virtual_dataset("ecg", layout)
    with pytest.raises(InputError, match="virtual dataset"):
        read_recording(path)


@pytest.mark.parametrize("name", ["a.npy", "a.h5", "a.mat", "a.bdf"])
def test_a_large_recording_is_held_once_in_single_precision(tmp_path, monkeypatch, name):
    monkeypatch.setattr(channels, "MOST_DOUBLE_VALUES", 1000)
    monkeypatch.setattr(edf, "BLOCK_VALUES", 20_000)
    path, values = tmp_path / name, np.ones((100_000, 10), "f4")
    if name == "a.npy":
        np.save(path, values)
    elif name == "a.mat":
        savemat(path, {"ts": {"potvals": values.T}})
    elif name == "a.h5":
        with h5py.File(path, "w") as file:
            file["ecg"] = values
    else:
        write_edf(path, values)
    tracemalloc.start()
    recording = read_recording(path, Stated("uV", 100))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert recording.signals_mv.nbytes == values.nbytes
    assert peak_bytes < 1.5 * values.nbytes
