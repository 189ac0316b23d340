import dataclasses

import h5py
import numpy as np
import pytest

from tepi.errors import TepiError
from tepi.formats import store
from tepi.posterior import Innovations
from tepi.signals.timing import Timing


def assert_same(found, expected):
    assert type(found) is type(expected)
    if dataclasses.is_dataclass(expected):
        assert_same(vars(found), vars(expected))
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def random_value(rng, depth):
    leaves = [None, True, 3, np.nan, "é/ .", Timing(1.0, 2.0, None), np.zeros((0, 3), bool), np.array(2.5)]
    leaves += [rng.normal(size=(2, 3)).astype(np.float32), np.array(["V1", "aVé"]), np.array(["I", "II"], object)]
    if depth == 0:
        return leaves[rng.integers(len(leaves))]
    parts = [random_value(rng, rng.integers(depth)) for _ in range(rng.choice([0, 2, 12]))]
    by_name = {f"a/{index}": part for index, part in enumerate(parts)}
    return [parts, tuple(parts), by_name, dict(enumerate(parts)), Innovations(parts, None)][rng.integers(5)]


@pytest.mark.parametrize("seed", range(25))
def test_any_nest_of_records_and_arrays_comes_back_as_it_was(seed, tmp_path):
    value = random_value(np.random.default_rng(seed), seed % 3)
    store.save(tmp_path / "value.h5", value)
    assert_same(store.load(tmp_path / "value.h5"), value)


@pytest.mark.parametrize(
    "kind", ["pstats:FunctionProfile", "tepi.errors:InputError", "tepi.formats.store:Path", "tepi.gone:Record"]
)
def test_only_our_own_records_are_built(kind, tmp_path):
    with h5py.File(tmp_path / "value.h5", "w") as file:
        file.create_group("value").attrs[store.KIND] = kind
    with pytest.raises(TepiError, match=r"value\.h5 was not written by this version"):
        store.load(tmp_path / "value.h5")
