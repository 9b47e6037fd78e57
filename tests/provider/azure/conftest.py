import contextlib

import pytest

from slipway.lab.fakes.azure import resource_manager
from slipway.lab.fakes.azure.records import SUBSCRIPTION
from slipway.provider.azure import login
from slipway.provider.azure.api import ResourceManager
from tests.support.fakes.azure import StandInAzure


@pytest.fixture
def azure(tmp_path, monkeypatch):
    """A fake subscription on loopback, to which every login leads."""
    made = StandInAzure(tmp_path)
    with resource_manager.Server(made, "token") as server:
        made.api = ResourceManager(server.url, SUBSCRIPTION, "token")
        monkeypatch.setattr(login, "logged_in", lambda config: contextlib.nullcontext(made.api))
        yield made
        server.shutdown()
