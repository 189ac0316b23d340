import re
from pathlib import Path

import pytest
import yaml

from tepi.errors import InputError
from tepi.settings import Settings, flattened, read_settings_file, resolve_settings

ROOT = Path(__file__).parents[1]
DEFAULTS = flattened(Settings().model_dump())


def test_the_manual_gives_every_setting_with_its_default():
    rows = re.findall(r"^\| `([\w.]+)` \| (\S+) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert {name: yaml.safe_load(default) for name, default in rows} == DEFAULTS


def test_every_setting_is_read_somewhere():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert [name for name in DEFAULTS if not re.search(rf"\.{name.split('.')[-1]}\b", source)] == []


def test_the_example_file_is_valid():
    assert resolve_settings(read_settings_file(ROOT / "config/config.yaml")).ensemble.searches == 8


@pytest.mark.parametrize(
    "changes, complaint",
    [
        ({"filter.rnak": 8}, "Did you mean 'filter.rank'"),
        ({"rank": 8}, "Did you mean 'filter.rank'"),
        ({"points": 5}, "points is 5"),
        ({"filter": {"snr_db": float("nan")}}, "filter.snr_db"),
    ],
)
def test_a_wrong_setting_is_named(changes, complaint):
    with pytest.raises(InputError, match=complaint):
        resolve_settings(changes)
