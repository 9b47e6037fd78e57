"""The order in which control planes are repaired, on fake hosts that only report problems."""

import asyncio

import pytest

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.decide.drift import Drift, Fix
from slipway.provider.kubeadm.inventory import repair
from slipway.provider.runtime.handler import Operation, Session
from tests.provider.cases import blank_host, host_spec

ETCD = Drift("edited", Fix.RESTORE_FILE, "/etc/kubernetes/manifests/etcd.yaml", restarts="etcd")
BIRD = Drift("stopped", Fix.START_UNIT, "bird")


class FakeControlPlanes:
    def __init__(self, broken=(), fragile=()):
        self.broken, self.fragile, self.repairs, self.warnings = set(broken), fragile, [], []

    def repair(self, **found):
        async def log(level, text):
            self.warnings += [text] if level == "warning" else []

        async def run():
            session = Session()
            repairs = (
                repair.restore(Operation(session, log), FakeRemote(name, self), host_spec(), blank_host(), drift)
                for name, drift in found.items()
            )
            return await asyncio.gather(*repairs, return_exceptions=True)

        return asyncio.run(run())


class FakeRemote:
    def __init__(self, name, cluster):
        self.name, self.cluster = name, cluster

    def error(self, cause, remedy):
        return SlipwayError(cause, remedy)

    async def run(self, script, files=(), units=(), held=(), **_):
        cluster = self.cluster
        if script == "repair":
            cluster.repairs.append((self.name, [*files, *units, *(f"not {each}" for each in held)]))
            cluster.broken = cluster.broken - {self.name} | {self.name} & set(cluster.fragile)
            return ""
        if self.name in cluster.broken:
            return "API_SERVER_NOT_READY API_UNREACHABLE"
        return "NOT_READY ETCD_PEER_UNHEALTHY" if cluster.broken else "NOT_READY"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", "0.002")


def test_a_broken_member_is_repaired_before_a_working_one_restarts():
    cluster = FakeControlPlanes(broken={"b"})
    assert cluster.repair(a=[ETCD], b=[ETCD]) == [None, None]
    assert [name for name, _ in cluster.repairs] == ["b", "a"]


def test_beside_a_member_that_stays_broken_only_the_rest_is_repaired_and_the_run_goes_on():
    cluster = FakeControlPlanes(broken={"b"})
    assert cluster.repair(a=[ETCD, BIRD]) == [None]
    assert cluster.repairs == [("a", ["bird", "not etcd"])]
    assert "a does not restart etcd while another member of etcd is unhealthy" in cluster.warnings[0]


def test_a_repair_that_breaks_a_node_reaches_no_other():
    kubelet = [Drift("edited", Fix.RESTORE_FILE, "/var/lib/kubelet/config.yaml", restarts="kubelet")]
    cluster = FakeControlPlanes(fragile={"a"})
    first, second = cluster.repair(a=kubelet, b=kubelet)
    assert first.cause == "after its repair, it cannot reach the API and its API server is not ready"
    assert "b was left as it is" in second.cause
