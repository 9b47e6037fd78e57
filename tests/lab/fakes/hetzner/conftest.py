import hcloud
import pytest

from slipway.lab.fakes.hetzner.api import serving
from tests.support.fakes import hetzner_spec


@pytest.fixture
def api(data):
    """The fake on loopback. Every call that a test makes must follow the specification."""
    with serving() as served:
        served.project.action_seconds = 0
        yield served
    assert hetzner_spec.faults(data, served.calls) == []


@pytest.fixture
def client(api):
    """Hetzner's own library."""
    return hcloud.Client(api.token, api_endpoint=api.url, poll_interval=0.005, poll_max_retries=2000)
