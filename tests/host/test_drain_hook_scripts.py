"""The script that runs a user's hook, in a real bash."""

import fcntl

import pytest

from slipway.host import steps
from tests.provider.cases import node_spec
from tests.support.bash_host import Host


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def hook(script, **options):
    spec = node_spec(name="w-1", hooks={"afterDrain": {"script": script, **options}})
    return steps.drain_hook(spec, "afterDrain", "upgrade")


def test_a_hook_gets_its_text_and_variables_also_while_a_step_holds_the_hosts_lock(host):
    host.write("etc/kubernetes/admin.conf")
    script = (
        'cat <<\'END\'\r\nit\'s $(touch hacked) `x` "é"\r\nEND\r\nprintf "$SLIPWAY_NODE $SLIPWAY_REASON $KUBECONFIG"'
    )
    with host.write("run/slipway/lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        host.run(*hook(script))
    log = (host / "var/log/slipway.log").read_text().replace(str(host.root), "").splitlines()
    assert log[1:] == ['  it\'s $(touch hacked) `x` "é"', "  w-1 upgrade /etc/kubernetes/admin.conf"]
    assert list((host / "var/lib/slipway").iterdir()) == []


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo HEALTH_WARN; false | cat; echo unreached", "hooks.afterDrain of w-1 ended with status 1: HEALTH_WARN\n"),
        ("#!/bin/sh\nexit 3", "hooks.afterDrain of w-1 ended with status 3\n"),
        ("sleep 20", "hooks.afterDrain of w-1 did not end in 1s\n"),
    ],
)
def test_a_hook_that_fails_or_takes_too_long_is_an_error(host, script, message):
    assert message in host.run(*hook(script, timeout="1s"), ok=False)
