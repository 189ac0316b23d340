"""A whole run's pages in a real browser, and what else is made from its result."""

import csv
import shutil

import meshio
import nibabel
import numpy as np
import pytest
from running import ROOT, table, tepi, write_sheet

import tepi as api

pytestmark = pytest.mark.slow

TRICK = "<script>document.title='run'</script><b>"
PATIENT = "Jane Roe"
QUICK = {"estimator": "rrsr", "points": 1200, "anatomy.grid_nodes": 4000}


@pytest.fixture(scope="module")
def out(phantoms, tmp_path_factory):
    folder = shutil.copytree(phantoms, tmp_path_factory.mktemp("reports") / "data")
    truth, row = np.load(folder / "scarred.npz"), table(folder / "subjects.tsv")["scarred"]
    meshio.Mesh(truth["points"], [("vertex", np.c_[:6000])], {"scar": truth["scar"].astype(int)}).write(
        folder / "mri.vtu"
    )
    broken = row | {"subject": "broken", "signals": "answers.tsv", "note": "=1+1"}
    sheet = write_sheet(
        folder / "two.tsv",
        [row | {"subject": "Zoë 1", "note": TRICK, "patient": PATIENT, "reference_scar": "mri.vtu"}, broken],
    )
    done = tepi("run", sheet, "--out", folder / "out", "--set", *(f"{name}={value}" for name, value in QUICK.items()))
    assert "Zoë 1: done, scar of" in done.stdout, done.stdout + done.stderr
    return folder / "out"


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the pages are opened in Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--enable-unsafe-swiftshader"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        page.set_default_timeout(120_000)
        page.complaints = []
        page.on("console", lambda message: message.type == "error" and page.complaints.append(message.text))
        page.on("pageerror", lambda error: page.complaints.append(str(error)))
        page.on(
            "request",
            lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or page.complaints.append(asked.url),
        )
        yield page


def buttons(page):
    page.wait_for_selector(".modebar-btn", state="attached")
    return page.eval_on_selector_all(".modebar-btn", "buttons => buttons.map((button) => button.dataset.title)")


def test_a_subjects_files_hold_no_path_or_passed_through_column(out):
    files = [path for path in (out / "Zoë 1").rglob("*") if path.is_file()]
    assert len(files) >= 9
    for path in files:
        for private in (str(out.parent), "mri.vtu", "scarred.csv", "document.title=", PATIENT):
            assert private.encode() not in path.read_bytes(), (path, private)
    assert PATIENT in (out / "segments.tsv").read_text()


def test_the_cohort_page_sorts_names_failures_and_leads_to_a_heart_that_can_be_cut_and_played(out, page):
    page.goto((out / "report.html").as_uri())
    assert "answers.tsv" in page.inner_text(".cards")
    assert TRICK in page.inner_text("table")
    assert page.locator("img").count() == 2
    page.select_option("#by", "note")
    assert "Download plot as a PNG" in buttons(page)
    assert not any("share" in title.lower() for title in buttons(page))
    page.click("th button")
    assert page.locator("tbody td:first-child").all_inner_texts() == ["broken", "Zoë 1"]
    page.click("text=Zoë 1")
    page.wait_for_selector("#heart canvas")
    assert page.inner_text("h2").startswith("Scar found")
    assert "Download plot as a PNG" in buttons(page)
    assert not any("share" in title.lower() for title in buttons(page))

    def drawn():
        return np.array(page.evaluate("document.getElementById('heart').data[1].intensity"))

    assert drawn().max() <= 1
    page.select_option("#map", "activation_ms")
    assert drawn().max() > 60
    assert page.evaluate("document.getElementById('heart').data.filter((own) => own.mode === 'lines').length") == 2
    page.fill("#high", "42")
    page.press("#high", "Tab")
    assert page.evaluate("document.getElementById('heart').data[1].cmax") == 42
    page.fill("#time", "5")
    assert drawn().max() < 0.2
    page.fill("#time", "150")
    assert np.median(whole := drawn()) > 0.7
    page.select_option("#cut", "2")
    assert len(drawn()) > len(whole)
    page.select_option("#cut", "1")
    assert {"Anterior", "Inferior"} & set(page.evaluate("document.getElementById('heart').data[0].text")) == {
        "Inferior"
    }
    assert (page.title(), page.complaints) == ("Zoë 1 · TEPI", [])
    assert (out / "Zoë 1/report.html").stat().st_size < 6e6


def test_tables_are_tidy_and_hold_no_formula(out):
    assert table(out / "cohort.tsv")["broken"]["note"] == "'=1+1"
    rows = list(csv.DictReader((out / "segments.tsv").read_text().splitlines(), delimiter="\t"))
    scar_ml = sum(float(row["volume_ml"]) * float(row["scar_share"]) for row in rows)
    assert scar_ml == pytest.approx(float(table(out / "cohort.tsv")["Zoë 1"]["scar_volume_ml"]), rel=0.01)


def test_a_results_own_dice_is_the_one_that_validate_gives(out):
    (answers := out.parent / "zoe.tsv").write_text("subject\ttruth\nZoë 1\tscarred.npz\n")
    assert tepi("validate", answers, out).returncode == 0
    assert table(out / "cohort.tsv")["Zoë 1"]["reference_dice"] == table(out / "validation.tsv")["Zoë 1"]["dice"]


def test_exports_hold_the_result(out, tmp_path):
    result, to_mm = api.open_result(out / "Zoë 1"), np.diag([-2.0, 2, 2, 1])
    to_mm[:3, 3] = 140, -110, -70
    nibabel.save(nibabel.Nifti1Image(np.zeros((110, 100, 100), np.int16), to_mm), tmp_path / "mri.nii.gz")
    assert tepi("export", out / "Zoë 1", "--like", tmp_path / "mri.nii.gz").returncode == 0
    image = nibabel.load(out / "Zoë 1/scar_probability.nii.gz")
    scar_mm = nibabel.affines.apply_affine(image.affine, np.argwhere(image.get_fdata() >= 0.5))
    assert 8e-3 * len(scar_mm) == pytest.approx(result["scar_volume_ml"], rel=0.1)
    np.testing.assert_allclose(scar_mm.mean(axis=0), result["points_mm"][result["scar"]].mean(axis=0), atol=1.5)
    with meshio.xdmf.TimeSeriesReader(out / "Zoë 1/potential.xdmf") as series:
        series.read_points_cells()
        time_ms, fields, _ = series.read_data(35)
    np.testing.assert_array_equal(fields["potential"][: QUICK["points"]], result["potential"][round(time_ms)])


def test_a_result_of_version_0_1_opens_whole_and_can_be_drawn(out, tmp_path):
    result, names = api.open_result(out / "Zoë 1"), (ROOT / "tests/result-0.1.txt").read_text().split()
    old = api.Result(*({n: v for n, v in part.items() if n in names} for part in (result.datasets, result.attributes)))
    old.save(tmp_path / "posterior.h5")
    opened = api.open_result(tmp_path)
    assert sorted([*opened.datasets, *opened.attributes]) == sorted(names)
    assert "Scar found" in opened.write_report(tmp_path).read_text()
