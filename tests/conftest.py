import os
from pathlib import Path

import numpy as np
import pytest

from tepi.anatomy.heart import build_heart
from tepi.forward.lead_field import build_lead_field
from tepi.phantoms import body
from tepi.phantoms.cohort import Phantom, write_phantoms
from tepi.phantoms.simulate import PhantomScar
from tepi.settings import AnatomySettings, ForwardSettings


@pytest.fixture(scope="session")
def reference_data():
    if "TEPI_REFERENCE_DATA" not in os.environ:
        pytest.skip("TEPI_REFERENCE_DATA does not name the folder of reference data")
    return Path(os.environ["TEPI_REFERENCE_DATA"])


@pytest.fixture(scope="session")
def heart():
    return build_heart(body.biventricle(), 800, AnatomySettings(grid_nodes=5000))


@pytest.fixture(scope="session")
def body_field(heart):
    torso = body.torso()
    return build_lead_field(heart, torso, [], body.body_electrodes_mm(torso, 32), ForwardSettings())


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """A folder with subjects.tsv, answers.tsv and all that they name."""
    cohort = (
        Phantom("healthy", on_body=False),
        Phantom("scarred", on_body=False, scar=PhantomScar()),
        Phantom("paced", on_body=True, pacing=(150, 0.6, 1.0)),
    )
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), cohort, grid_nodes=18_000).parent


@pytest.fixture
def rng():
    return np.random.default_rng(0)
