import contextlib
import os
import time

import pytest

from tests.support.faults.site import Site
from tests.support.servers import own_servers


@pytest.fixture
def say(capsys):
    """Prints at once, also when the test passes."""

    def printed(text):
        with capsys.disabled():
            print(f"\n  {time.strftime('%T')} {text}", end="", flush=True)

    return printed


@pytest.fixture
def seed(say):
    chosen = os.environ.get("FAULTS_SEED", "1")
    say(f"FAULTS_SEED={chosen}")
    return chosen


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    with own_servers(*request.module.VERSIONS) as servers:
        made = Site(servers, tmp_path_factory.mktemp("faults"))
        with contextlib.closing(made.gates):
            yield made
