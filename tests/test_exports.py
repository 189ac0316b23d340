"""Exports appear whole, replace only earlier exports, and copy nothing of an image but its grid."""

import gzip
import resource
from contextlib import contextmanager

import meshio
import nibabel
import numpy as np
import pytest
from made_results import (
    PRIVATE,
    contents_of,
    made_result,
    made_subject,
    write_image,
    write_old_exports,
    write_old_result,
)

from tepi.errors import InputError
from tepi.formats.ownership import is_ours
from tepi.report import exports
from tepi.report.exports import export_result
from tepi.results.files import write_result, write_summary
from tepi.results.provenance import provenance

IMAGE = "scar_probability.nii.gz"


@pytest.fixture
def like(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "SURFACE_VERTICES", 100)
    write_result(tmp_path / "posterior.h5", made_result())
    return write_image(tmp_path / "mri.nii.gz")


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_image_has_the_grid_and_nothing_else_of_the_header(tmp_path, like):
    export_result(tmp_path, like)
    ours, theirs = nibabel.load(tmp_path / IMAGE), nibabel.load(like)
    for form in ("get_qform", "get_sform"):
        np.testing.assert_equal(getattr(ours, form)(coded=True), getattr(theirs, form)(coded=True))
    assert (ours.shape, ours.header.get_zooms()) == (theirs.shape, theirs.header.get_zooms())
    assert ours.header.get_xyzt_units() == ("mm", "unknown")
    assert (ours.header["toffset"], ours.header["pixdim"][4], len(ours.header.extensions)) == (0, 1, 0)
    packed = (tmp_path / IMAGE).read_bytes()
    # RFC 1952: no flag for a name or a comment, and no time.
    assert packed[3:8] == bytes(5)
    assert not any(word in gzip.decompress(packed) for word in PRIVATE)
    scar_mm = nibabel.affines.apply_affine(ours.affine, np.argwhere(ours.get_fdata() > 0.5))
    # The centroid of a ball's cap of height h lies 3(2r − h)² / 4(3r − h) from the centre.
    np.testing.assert_allclose(scar_mm.mean(axis=0), [3 * 40**2 / (4 * 70), 0, 0], atol=2)


def test_an_old_export_is_replaced_by_one_that_can_be_read_and_is_known_again(tmp_path, like):
    paths = write_old_exports(tmp_path)
    export_result(tmp_path, like)
    assert all(map(is_ours, paths))
    with meshio.xdmf.TimeSeriesReader(tmp_path / "potential.xdmf") as series:
        series.read_points_cells()
        time_ms, fields, _ = series.read_data(5)
    assert time_ms == 40
    np.testing.assert_array_equal(fields["potential"][:300], made_result()["potential"][5])


def test_the_sheets_image_gives_the_grid_without_its_path_being_kept(tmp_path, like):
    export_result(tmp_path, like)
    expected = (tmp_path / IMAGE).read_bytes()
    write_old_result(tmp_path / "old/posterior.h5", heart=like)
    export_result(tmp_path / "old", None)
    write_result(tmp_path / "new/posterior.h5", made_result(**provenance(made_subject("one", reference_scar=like), {})))
    like.unlink()
    export_result(tmp_path / "new", None)
    assert (tmp_path / "old" / IMAGE).read_bytes() == (tmp_path / "new" / IMAGE).read_bytes() == expected


@pytest.mark.parametrize("source", ["stated", "found"])
def test_a_result_in_lps_is_turned_onto_an_image_in_ras(tmp_path, like, source):
    """The ball lies on the axis of the turn, so that it overlaps the image either way."""
    result, image = made_result(), nibabel.load(like)
    voxels_mm = nibabel.affines.apply_affine(image.affine, np.moveaxis(np.indices(image.shape), 0, -1))
    mask = write_image(tmp_path / "mask.nii", (voxels_mm[..., 0] < -10).astype(np.int16))
    if source == "stated":
        attributes = provenance(made_subject("one"), {}, result["points_mm"], "LPS")
    else:
        attributes = provenance(made_subject("one", reference_scar=mask), {}, result["points_mm"][result["scar"]])
    write_result(tmp_path / "posterior.h5", made_result(**attributes))
    export_result(tmp_path, like if source == "stated" else None)
    scar_mm = voxels_mm[nibabel.load(tmp_path / IMAGE).get_fdata() > 0.5]
    assert scar_mm[:, 0].mean() == pytest.approx(-17, abs=2)


def test_an_old_result_whose_image_is_elsewhere_still_gives_its_time_series(tmp_path, like):
    write_old_result(tmp_path / "posterior.h5")
    assert export_result(tmp_path, None)[1:] == ["For scar probability as NIfTI, name an image with --like."]
    assert (tmp_path / "potential.xdmf").exists()


@pytest.mark.parametrize("size", [100, 20_000])
def test_a_full_disk_leaves_the_earlier_export_as_it_was(tmp_path, like, size):
    write_old_exports(tmp_path)
    before = contents_of(tmp_path)
    with pytest.raises(OSError, match=r"potential\.h5") as error, files_of_at_most(size):
        export_result(tmp_path, like)
    assert ".partial" not in str(error.value)
    assert contents_of(tmp_path) == before


def test_an_export_replaces_neither_its_sources_nor_another_result_nor_a_users_file(tmp_path, like):
    def refused(source, image, complaint):
        before = contents_of(tmp_path)
        with pytest.raises(InputError, match=complaint):
            export_result(source, image)
        assert contents_of(tmp_path) == before

    write_result(tmp_path / "potential.h5", made_result())
    refused(tmp_path / "potential.h5", None, "is read by this export")
    refused(tmp_path, None, r"potential\.h5 would have to be replaced")
    (tmp_path / "potential.h5").unlink()
    export_result(tmp_path, like)
    refused(tmp_path, tmp_path / IMAGE, "is read by this export")
    refused(tmp_path, tmp_path / "absent.nii", "absent")
    write_image(tmp_path / IMAGE)
    refused(tmp_path, like, "would have to be replaced")
    write_summary(tmp_path / "summary.h5", made_result())
    refused(tmp_path / "summary.h5", None, "--keep-posteriors")
    export_result(tmp_path, None)
    assert (tmp_path / IMAGE).read_bytes() == like.read_bytes()


@pytest.mark.parametrize("status", ["undetermined", "none"])
def test_no_image_of_an_older_verdict_is_left(tmp_path, like, status):
    export_result(tmp_path, like)
    export_result(tmp_path, None)
    assert (tmp_path / IMAGE).exists()
    write_result(tmp_path / "posterior.h5", made_result(status))
    assert export_result(tmp_path, None)[-1].startswith("Removed")
    assert not (tmp_path / IMAGE).exists()
