"""A subject's files hold its name and its inputs' checksums, and nothing else that tells who it is."""

import gzip
import json
from argparse import Namespace

import h5py
import nibabel
import numpy as np
import pytest
from made_results import (
    PRIVATE,
    contents_of,
    made_subject,
    write_image,
    write_old_exports,
    write_old_report,
    write_old_result,
)

import tepi
from tepi.cli.deidentify import deidentify
from tepi.formats.ownership import is_ours
from tepi.results.provenance import provenance


def leaks(path):
    """Long words only, since a short one may turn up by chance among compressed or encoded bytes."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [word for word in (b"ward-7", b"Jane Roe", b"Roe &", b"Roe.csv", b">1958<", b'"1958"') if word in content]


def test_provenance_holds_no_path_or_passed_through_column(tmp_path):
    cells = {
        "torso": "/ward-7/torso.ply",
        "lungs": ["/ward-7/a.ply"],
        "reference_scar": write_image(tmp_path / "Roe.nii"),
    }
    subject = made_subject("007", rhythm="lbbb", extra={"Patient": "Jane Roe", "born": "1958"}, **cells)
    attributes = provenance(subject, {"heart": "ab12"})
    assert not any(word.decode() in repr(attributes) for word in PRIVATE)
    assert "/" not in repr(attributes)
    assert (attributes["subject"], json.loads(attributes["input_checksums"])) == ("007", {"heart": "ab12"})
    assert json.loads(attributes["sheet_row"])["rhythm"] == "lbbb"


def test_an_old_result_opens_as_it_was_stored_and_is_saved_without_identifiers(tmp_path):
    result = tepi.open_result(write_old_result(tmp_path / "posterior.h5"))
    assert "Jane Roe" in result["sheet_row"]
    result.save(tmp_path / "copy.h5")
    assert leaks(tmp_path / "copy.h5") == []
    assert tepi.open_result(tmp_path / "copy.h5").notes[0].startswith("An input file has a placeholder")


@pytest.mark.slow
def test_the_report_of_an_old_result_shows_no_identifiers(tmp_path):
    page = tepi.open_result(write_old_result(tmp_path / "posterior.h5")).write_report(tmp_path / "shared")
    assert "has a placeholder" in page.read_text()
    assert [leaks(page.parent / name) for name in contents_of(page.parent)] == [[]] * 6


def test_the_released_format_opens_whole(reference_data):
    result = tepi.open_result(path := reference_data / "stored/format-1.h5")
    with h5py.File(path) as file:
        np.testing.assert_equal(result.attributes, dict(file.attrs))
        names = []
        file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
        assert sorted(result.datasets) == sorted(names)
    assert result.has_draws and not result.follows_generic_beat
    assert "/study" not in repr(result.sheet_row)


def test_deidentify_leaves_no_trace_keeps_every_number_and_touches_nothing_else(tmp_path):
    out, image = tmp_path / "out", write_image(tmp_path / "Roe & co.nii.gz")
    names = "one/posterior.h5", "one/posterior.h5.outdated", "cells/base/one/summary.h5"
    results = [write_old_result(out / name, heart=image) for name in names]
    results[0].chmod(0o600)
    *figures, page = write_old_report(out / "one")
    (out / "one/report.html.outdated").write_bytes(page.read_bytes())
    exported = write_old_exports(out / "one")[-1]
    mine = write_image(out / "one/mri.nii.gz").read_bytes()
    before, scar = tepi.open_result(results[0]), nibabel.load(exported)
    values = scar.get_fdata()
    own = [*results, page, out / "one/report.html.outdated", exported]
    assert all(map(leaks, own))

    assert deidentify(Namespace(folder=out)) == 0
    assert [leaks(path) for path in own] == [[]] * len(own)
    assert all(map(is_ours, own + figures))
    after = tepi.open_result(results[0])
    np.testing.assert_equal(after.datasets, before.datasets)
    changed = {name for name in after.attributes if after[name] != before.get(name)}
    assert changed == {"sheet_row", "notes", "image_grid"}
    np.testing.assert_array_equal(nibabel.load(exported).get_fdata(), values)
    np.testing.assert_array_equal(nibabel.load(exported).affine, scar.affine)
    assert "showSendToCloud: false" in page.read_text()
    assert "<dt>length_unit</dt>" in page.read_text()
    assert results[0].stat().st_mode & 0o777 == 0o600
    assert (out / "one/mri.nii.gz").read_bytes() == mine

    once = contents_of(out)
    assert deidentify(Namespace(folder=out)) == 0
    assert contents_of(out) == once


def test_deidentify_names_what_it_could_not_clean(tmp_path, capsys):
    elsewhere = write_old_result(tmp_path / "elsewhere/posterior.h5")
    (tmp_path / "out/cut").mkdir(parents=True)
    (tmp_path / "out/cut/posterior.h5").write_bytes(elsewhere.read_bytes()[:9000])
    (tmp_path / "out/linked").symlink_to(elsewhere.parent)
    assert deidentify(Namespace(folder=tmp_path / "out")) == 1
    complaints = capsys.readouterr().err
    assert "cut/posterior.h5" in complaints
    assert "linked" in complaints
