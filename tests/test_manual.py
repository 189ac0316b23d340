"""The manual's commands and examples are run, and its list of outputs is held to the results."""

import os
import re
import shutil
import subprocess

import pytest
from running import BIN, ROOT, table

import tepi
from tepi.evaluation.comparison import SURFACES


def blocks(page, language):
    return "".join(
        re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    )


@pytest.fixture(scope="module")
def folder(phantoms, tmp_path_factory):
    """After the tutorial, for which the demo has left its phantoms."""
    folder = tmp_path_factory.mktemp("tutorial")
    shutil.copytree(phantoms, folder / "demo/.phantoms")
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-euc", blocks("tutorial.md", "sh")], check=True, cwd=folder, env=environment)
    return folder


def test_the_tutorial_ends_in_a_report_of_the_scar(folder):
    assert table(folder / "study/results/cohort.tsv")["first"]["scar_status"] == "found"
    assert "Scar found" in (folder / "study/results/first/report.html").read_text()
    assert (folder / "study/results/first/potential.xdmf").exists()


def test_the_python_examples_run_and_every_output_is_documented(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    exec(blocks("python.md", "python"), examples := {})
    assert "found" in capsys.readouterr().out
    assert (folder / "bulls-eye.svg").exists()
    manual = (ROOT / "docs/outputs.md").read_text()
    for result in (examples["result"], examples["other"], tepi.open_result("dual.h5")):
        names = [re.sub(f"_({'|'.join(SURFACES)})$", "", name) for name in (*result.datasets, *result.attributes)]
        names = [re.sub("^(model/(best|draws|wall)/).*", r"\1", name) for name in names]
        assert [name for name in names if f"`{name}`" not in manual] == []
    for name in ("cohort.tsv", "segments.tsv"):
        columns = (folder / "study/results" / name).read_text().partition("\n")[0].split("\t")
        assert [name for name in columns if f"`{name}`" not in manual] == ["age"] * ("age" in columns)
