"""An upgrade and a change of every control plane, with clients at work throughout."""

import contextlib
import time

import pytest

from tests.e2e import hardened
from tests.support.kube import Kube
from tests.support.servers import etcd_members, leftovers, own_servers

pytestmark = pytest.mark.slow
NAMES = ["cp-1", "cp-2", "cp-3", "worker-1", "worker-2"]


@pytest.fixture(scope="module")
def servers():
    with own_servers("1.33.4", "1.34.3") as made:
        made.add(*NAMES)
        yield made


@contextlib.contextmanager
def clients(stack, what, record_figure):
    kube, since = Kube(stack), time.clock_gettime(time.CLOCK_BOOTTIME)
    with kube.writing(what) as writer:
        yield
    calls = kube.longest_gap_in_calls(since)
    record_figure(f"{what}: duration", time.clock_gettime(time.CLOCK_BOOTTIME) - since)
    record_figure(f"{what}: longest gap in {len(writer.acknowledged)} writes, none lost", writer.longest_gap)
    record_figure(f"{what}: longest gap in calls to the Service", calls)
    assert writer.longest_gap < 45
    assert calls < 45


def test_a_1_33_cluster_serves(stack, servers):
    stack.config = servers.stack(stack, "1.33.4", NAMES)
    stack.up()
    kube = Kube(stack)
    kube.serve("web")
    kube.call_constantly("web")
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in kube.nodes().values()} == {"v1.33.4"}


def test_an_upgrade_that_is_interrupted_resumes_and_loses_no_write(stack, servers, record_figure):
    def upgraded(name):
        return "1.34.3" in str((servers[name].folder / "disk/usr/local/bin/kubelet").readlink())

    stack.config["cluster"]["version"] = "1.34.3"
    assert '~ version: "1.33.4" => "1.34.3"' in stack.preview("--diff")
    with clients(stack, "upgrade", record_figure):
        stack.interrupt_up(lambda: any(map(upgraded, NAMES)))
        assert all((servers[name].folder / "disk/opt/slipway/v1.34.3/bin/kubelet").exists() for name in NAMES)
        assert not upgraded("worker-1")
        resolvers = Kube(stack).get("pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")["items"]
        assert len({pod["spec"]["nodeName"] for pod in resolvers}) > 1
        stack.up()
    kube = Kube(stack)
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in kube.nodes().values()} == {"v1.34.3"}
    assert not any(node["spec"].get("unschedulable") for node in kube.nodes().values())
    assert "kube-proxy:v1.34.3" in kube("get", "daemonset", "kube-proxy", "-n", "kube-system", "-o", "wide")
    assert list(servers.lab.folder.glob("machines/cp-*/disk/var/lib/slipway/snapshots/*.tar.gz.age"))
    for name in NAMES:
        hardened.check_host(servers[name], control_plane=name.startswith("cp-"))
    stack.slipway("status", "--wait")
    stack.assert_no_drift()


def test_all_three_control_planes_are_replaced_in_turn(stack, servers, record_figure):
    servers.add("cp-4", "cp-5", "cp-6")
    nodes = stack.config["nodes"]
    with clients(stack, "replacement", record_figure):
        del nodes["cp-1"]
        nodes["cp-4"] = servers.node("cp-4")
        stack.up()
        # The same name on another machine: it leaves first, and joins afterwards.
        nodes["cp-2"] = servers.node("cp-5")
        assert "+- Node cluster-cp-2" in stack.up().changes
        del nodes["cp-3"]
        nodes["cp-6"] = servers.node("cp-6")
        stack.up()
    assert etcd_members(servers["cp-6"]) == ["cp-2", "cp-4", "cp-6"]
    assert [leftovers(servers[name]) for name in ("cp-1", "cp-2", "cp-3")] == [[], [], []]
    stack.slipway("status", "--wait")
    stack.assert_no_drift()
