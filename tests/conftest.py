import os
import pathlib

import pytest

from tests.support.project import Project

os.environ["SLIPWAY_OFFLINE"] = "1"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def data():
    """Upstream's schemas and CRDs, which lie beside the checkout."""
    folder = pathlib.Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"upstream's schemas are not in {folder}")
    return folder
