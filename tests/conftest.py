import contextlib
import os

import pytest

from slipway import process
from slipway.provider.runtime.handler import Operation, Session
from tests.support.project import ROOT, Project
from tests.support.simulator import World

process.configure()
os.environ["SLIPWAY_OFFLINE"] = "1"
pytest_plugins = [
    "tests.support.bash_server",
    "tests.support.connections",
    "tests.support.leaks",
    "tests.support.levels",
]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def shared():
    """Finds other projects' files, which lie beside the checkout. Without them a test is skipped, or fails in CI."""

    def find(name):
        path = ROOT.parent / "shared" / name
        if not path.exists():
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{path} does not exist")
        return path

    return find


@pytest.fixture(scope="session")
def data(shared):
    """Upstream's schemas and CRDs."""
    return shared("data")


@pytest.fixture
def op():
    """A handler's operation, which keeps all that it has `said`, and its `warnings`."""

    async def log(level, text):
        made.said.append(text)
        made.warnings += [text] if level == "warning" else []

    made = Operation(Session(), log)
    made.said, made.warnings = [], []
    return made


@pytest.fixture
def world():
    with contextlib.closing(World()) as made:
        yield made


@pytest.fixture
def simulated(project, world):
    """Makes a stack of fake hosts. Names that start with `cp-` are control planes."""

    def make(*names, up=True, protect=False, **cluster):
        cluster |= {} if protect is None else {"protect": protect}
        (project.home / "key").write_text(world.private_key)
        project.env["SLIPWAY_TIMEOUT_SCALE"] = "0.02"
        project.config = {
            "cluster": {"version": "1.33.4", "endpoint": "api.example.test", "network": "routed", **cluster},
            "ssh": {"privateKeyFile": "~/key"},
            "nodes": {name: world.node(name) for name in names},
        }
        if up:
            project.up()
            world.events.clear()
        return project

    return make
