"""What our scripts make of a power cut or a lost connection, in a real bash. The programs they call are stand-ins."""

import pytest

from slipway.provider import bundles, shell
from tests.support.bash_host import Host


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def test_a_program_restarts_its_unit_for_new_values_and_not_for_new_code(host):
    def restarts(text):
        bundle = bundles.Bundle("node", [bundles.File("/etc/program", text)], "unit")
        host.run("files", bundle.values)
        return host.calls("systemctl").count("systemctl restart unit")

    program = shell.compose("announce", {"address": "192.0.2.1"})
    assert restarts(program) == 1
    assert restarts(program.replace("set -euo", "set -ueo")) == 1
    assert "set -ueo" in (host / "etc/program").read_text()
    assert restarts(program.replace("192.0.2.1", "192.0.2.2")) == 2
