import edfio
import h5py
import numpy as np
import openpyxl
import pytest
import wfdb
from scipy.io import savemat

from tepi.errors import InputError
from tepi.formats.points import read_points
from tepi.formats.recordings import Recording, Stated, read_recording
from tepi.inputs.sheet import read_sheet
from tepi.signals.channels import LIMB_LEADS, in_electrode_order, joined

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
    np.testing.assert_allclose(in_electrode_order(Recording(leads_mv, 1, 0, names), electrodes, [])[0], potentials)
    with pytest.raises(InputError, match="do not add up"):
        in_electrode_order(Recording(leads_mv, 1, 0, ["II", "I", *names[2:]]), electrodes, [])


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
