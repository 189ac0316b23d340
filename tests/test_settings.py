import re

import pytest
import yaml
from running import ROOT

from tepi.errors import InputError
from tepi.formats.yaml_files import read_settings_file
from tepi.inputs.sheet import COLUMNS, read_sheet
from tepi.settings import Settings, flattened, resolve_settings
from tepi.starter import write_starters

DEFAULTS = flattened(Settings().model_dump())


def test_the_manual_gives_every_setting_with_its_default():
    rows = re.findall(r"^\| `([\w.]+)` \| (\S+) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert {name: yaml.safe_load(default) for name, default in rows} == DEFAULTS


def test_every_setting_is_read_somewhere():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert [name for name in DEFAULTS if not re.search(rf"\.{name.split('.')[-1]}\b", source)] == []


def test_the_example_file_and_the_presets_are_valid():
    example, first, second = (
        resolve_settings(read_settings_file(ROOT / f"config/{n}.yaml")) for n in ("config", "wang2009", "wang2013")
    )
    assert (example.ensemble.searches, first.estimator, second.filter.cycles) == (8, "dual", 2)


def test_the_starter_files_work_once_their_comment_marks_are_taken_off(tmp_path):
    sheet, settings = write_starters(tmp_path)
    assert resolve_settings(read_settings_file(settings)) == Settings()
    for path in (sheet, settings):
        path.write_text(re.sub(r"^#(\w)", r"\1", path.read_text(), flags=re.MULTILINE))
    assert read_settings_file(settings) == DEFAULTS
    assert read_sheet(sheet)[0].extra == {"patient": "001"}
    with pytest.raises(InputError, match="exists already"):
        write_starters(tmp_path)


def test_the_manual_gives_every_column_of_the_sheet():
    manual = (ROOT / "docs/inputs.md").read_text()
    assert [name for name in COLUMNS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    "changes, complaint",
    [
        ({"filter.rnak": 8}, "Did you mean 'filter.rank'"),
        ({"rank": 8}, "Did you mean 'filter.rank'"),
        ({"points": 5}, "points is 5"),
        ({"estimator": "kalman"}, "estimator is 'kalman'.*'ensemble', 'ukf', 'rrsr', 'dual' or 'joint'"),
        ({"filter": {"snr_db": float("nan")}}, "filter.snr_db"),
    ],
)
def test_a_wrong_setting_is_named(changes, complaint):
    with pytest.raises(InputError, match=complaint):
        resolve_settings(changes)


@pytest.mark.parametrize("word", ["yes", "off"])
def test_a_yaml_boolean_is_no_number(word):
    for name, default in DEFAULTS.items():
        changes = yaml.safe_load(f"{name}: {word}")
        if isinstance(default, bool):
            assert flattened(resolve_settings(changes).model_dump())[name] is changes[name]
        else:
            with pytest.raises(InputError, match=f"Setting {name} is (True|False)"):
                resolve_settings(changes)
