import pytest

from slipway.lab.fakes.hetzner.api import serving
from slipway.provider.hetzner.api import ADDRESS_VARIABLE


@pytest.fixture
def api(monkeypatch):
    """The fake Hetzner Cloud, at which Slipway's client is pointed."""
    with serving() as made:
        made.project.action_seconds = 0
        monkeypatch.setenv(ADDRESS_VARIABLE, made.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", "0.005")
        yield made
