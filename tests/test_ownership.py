"""TEPI replaces and deletes its own files, of this version and the last, and no others."""

import subprocess
import sys

import h5py
import meshio
import numpy as np
import pytest
from made_results import (
    contents_of,
    made_result,
    made_subject,
    write_image,
    write_old_exports,
    write_old_report,
    write_old_result,
    write_picture,
)
from matplotlib.figure import Figure

import tepi
from tepi.errors import InputError
from tepi.evaluation.standing import Standing
from tepi.formats.ownership import is_ours, require_replaceable
from tepi.report.cohort import COHORT, write_cohort
from tepi.report.style import saved
from tepi.report.subject_page import write_subject_page
from tepi.results.files import write_point_cloud, write_result, write_summary
from tepi.results.folder import remove_exports, remove_report


def write_foreign_files(folder):
    """What a user's own programs might leave under each of TEPI's names."""
    for name in ("figures/bulls-eye.svg", "figures/references.png", "heat-maps/dice.png"):
        write_picture(folder / name)
    (folder / "report.html").write_text("<!doctype html>\n<title>Notes · TEPI</title><footer>Made by me</footer>")
    (folder / "cohort.tsv").write_text("subject\tstatus\theart\tsignals\nA\tdone\ta.vtu\ta.csv\n")
    (folder / "segments.tsv").write_text("subject\tpatient\tsegment\tthickness_mm\n")
    meshio.Mesh(np.eye(3), [("vertex", np.c_[:3])], {"scar": np.zeros(3)}).write(folder / "findings.vtu")
    meshio.Mesh(np.eye(3), [("vertex", np.c_[:3])], {"potential": np.zeros(3)}).write(folder / "potential.xdmf")
    with h5py.File(folder / "posterior.h5", "w") as file:
        file.attrs["format_version"] = 1
    write_image(folder / "scar_probability.nii.gz", np.zeros((3, 3, 3), np.float32))
    return [folder / name for name in contents_of(folder)]


def test_a_users_files_under_our_names_are_not_ours_and_are_never_removed(tmp_path):
    paths, before = write_foreign_files(tmp_path), contents_of(tmp_path)
    assert [path for path in paths if is_ours(path)] == []
    remove_report(tmp_path)
    remove_exports(tmp_path)
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("posterior.h5", lambda path: tepi.Result(made_result().datasets, made_result().attributes).save(path)),
        ("posterior.h5", lambda path: write_summary(path, made_result())),
        ("findings.vtu", lambda path: write_point_cloud(path, made_result())),
        ("report.html", lambda path: write_subject_page(path.parent, made_result())),
        ("figures/bulls-eye.svg", lambda path: saved(Figure(), path)),
        ("cohort.tsv", lambda path: write_cohort(path.parent, [Standing(made_subject("A"), "failed")], False)),
    ],
)
def test_each_writer_refuses_first(tmp_path, name, write):
    write_foreign_files(tmp_path)
    before = contents_of(tmp_path)
    with pytest.raises(InputError, match=name):
        write(tmp_path / name)
    assert contents_of(tmp_path) == before


def test_links_folders_and_files_in_a_folders_place_are_refused(tmp_path):
    write_result(tmp_path / "real.h5", made_result())
    (tmp_path / "link.h5").symlink_to("real.h5")
    (tmp_path / "dangling.h5").symlink_to("absent.h5")
    (tmp_path / "folder.h5").mkdir()
    (tmp_path / "empty").touch()
    (tmp_path / "linked").symlink_to("folder.h5")
    require_replaceable(tmp_path / "real.h5", tmp_path / "new/deep/posterior.h5", tmp_path / "linked/posterior.h5")
    for name in ("link.h5", "dangling.h5", "folder.h5", "empty", "empty/a/b.png", "real.h5/b.png", "dangling.h5/b.png"):
        with pytest.raises(InputError, match=f"{name.partition('/')[0]} would"):
            require_replaceable(tmp_path / name)


def test_a_cohort_table_that_was_made_into_a_sheet_is_the_users(tmp_path):
    write_cohort(tmp_path, [Standing(made_subject("A"), "failed")], False)
    assert is_ours(tmp_path / COHORT)
    (tmp_path / COHORT).write_text((tmp_path / COHORT).read_text().replace("\n", "\theart\tSignals\n"))
    assert not is_ours(tmp_path / COHORT)


def test_the_files_of_version_0_2_are_ours_and_can_be_cleared(tmp_path):
    result = made_result()
    names = "volume_ml segment layer region depth fibres activation_ms activation_sd_ms apd_ms scar scar_probability"
    maps = {name: result[name].astype(float) for name in names.split()}
    for name, arrays in {"findings.vtu": maps, "with-mine.vtu": maps | {"strain": result["depth"]}}.items():
        meshio.Mesh(result["points_mm"], [("vertex", np.c_[:300])], arrays).write(tmp_path / name)
    Figure((12.5, 4.8)).savefig(tmp_path / "checked.png", dpi=130)
    write_old_result(tmp_path / "posterior.h5")
    cleared = [*write_old_report(tmp_path), *write_old_exports(tmp_path)]
    write_picture(tmp_path / "figures/signals.png")
    foreign = {path.name for path in contents_of(tmp_path) if not is_ours(tmp_path / path)}
    assert foreign == {"with-mine.vtu", "signals.png"}
    remove_report(tmp_path)
    remove_exports(tmp_path)
    assert not any(path.exists() for path in cleared)
    assert (tmp_path / "figures/signals.png").exists()


@pytest.mark.slow
def test_a_report_replaces_an_old_one_and_leaves_the_users_figures(tmp_path):
    write_old_report(tmp_path)
    mine = write_picture(tmp_path / "figures/mine.png")
    write_subject_page(tmp_path, made_result())
    assert not (tmp_path / "figures/references.png").exists()
    assert is_ours(tmp_path / "report.html")
    (tmp_path / "report.html").unlink()
    assert [path for path in (tmp_path / "figures").iterdir() if not is_ours(path)] == [mine]


def test_damage_to_any_file_raises_nothing(tmp_path, rng):
    write_result(tmp_path / "posterior.h5", made_result())
    write_point_cloud(tmp_path / "findings.vtu", made_result())
    assert is_ours(tmp_path / "findings.vtu")
    assert meshio.read(tmp_path / "findings.vtu").point_data["scar"].sum() == made_result()["scar"].sum()
    for path in (tmp_path / "posterior.h5", *write_old_exports(tmp_path), *write_old_report(tmp_path)):
        whole = path.read_bytes()
        for length in (0, 3, 10, *rng.integers(len(whole) // 2, size=5)):
            path.write_bytes(whole[:length])
            assert not is_ours(path), (path, length)
        path.write_bytes(whole)


def test_ownership_imports_nothing_heavy():
    code = "import sys, tepi.results.folder; sys.exit(bool({'numpy', 'h5py', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
