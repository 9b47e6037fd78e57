"""What a run says that it loses through Pulumi's defaults."""

import types

import pulumi
import pytest

from slipway.components.cluster import speed
from slipway.settings.core import loader

VERSION = "1.34.3"


@pytest.fixture
def warnings(monkeypatch):
    def run(count, *, existing=0, parallel=1000, version=VERSION, organization="organization", **cluster):
        nodes = {f"n-{n}": {"address": f"198.18.0.{n + 1}"} for n in range(count)}
        nodes["n-0"]["role"] = "control-plane"
        settings = loader.read({"cluster": {"version": VERSION, **cluster}, "nodes": nodes}).require()
        said = []
        monkeypatch.setattr(pulumi.log, "warn", said.append)
        monkeypatch.setattr(pulumi, "get_organization", lambda: organization)
        monkeypatch.setattr(speed, "SETTINGS", types.SimpleNamespace(parallel=parallel))
        outputs = {"nodes": {f"n-{n}": {"version": version} for n in range(existing)}} if existing else {}
        speed.warn(settings, settings.cluster, outputs)
        return " ".join(said)

    monkeypatch.delenv("PULUMI_SKIP_CHECKPOINTS", raising=False)
    return run


def test_parallel_is_named_only_if_more_hosts_than_that_have_work(warnings):
    assert "prepares 20 hosts in 3 rounds where one would do. Add `--parallel 1000`" in warnings(20, parallel=8)
    assert "20 hosts" in warnings(20, existing=20, parallel=8, version="1.33.4")
    assert not warnings(20, existing=12, parallel=8)
    assert not warnings(20, existing=20, parallel=8, version="1.33.4", upgrade={"canaries": ["control-plane"]})
    assert not warnings(20)


def test_skipping_checkpoints_is_advised_only_for_many_servers_that_join_a_cluster_in_state(warnings, monkeypatch):
    assert "PULUMI_SKIP_CHECKPOINTS=true" in warnings(101, existing=1)
    assert "writes the whole state 404 times" in (new := warnings(101))
    assert "SKIP" not in new
    assert not warnings(100, existing=1)
    assert not warnings(101, existing=1, organization="acme")
    monkeypatch.setenv("PULUMI_SKIP_CHECKPOINTS", "true")
    assert not warnings(101, existing=1)
