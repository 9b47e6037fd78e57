"""Well-formed settings that stop a real kubelet or etcd, then an upgrade and its snapshot."""

import json
import shutil

import pytest
import yaml

from tests.e2e.test_dev import machine
from tests.support.kube import Kube
from tests.support.project import eventually
from tests.support.servers import started

pytestmark = pytest.mark.slow
NO_SUCH_CPU = "900"
UNIT, CONFIG = "etc/systemd/system/kubelet.service", "var/lib/kubelet/config.yaml"


def disk(stack, name):
    return machine(stack, name).folder / "disk"


def for_joining_nodes(stack):
    return yaml.safe_load(Kube(stack).get("configmap", "kubelet-config", "--namespace=kube-system")["data"]["kubelet"])


def test_a_cluster_is_made(stack):
    nodes = {"cp-1": {"role": "control-plane", "schedulable": True}, "worker-1": {}}
    stack.config = {"lab": {}, "cluster": {"version": "1.33.4", "kubelet": {"config": {"maxPods": 50}}}, "nodes": nodes}
    stack.up()


def test_a_configuration_that_stops_the_first_kubelet_reaches_no_other_node_and_no_join(stack):
    worker, config = started(machine(stack, "worker-1")), (disk(stack, "cp-1") / CONFIG).read_text()
    stack.config["cluster"]["kubelet"]["config"] = {"maxPods": 60, "reservedSystemCPUs": NO_SUCH_CPU}
    for _ in range(2):  # the second run must try the new one again, and not take the earlier one for it
        failed = stack.up(ok=False)
        assert "is not a subset of online-cpus" in failed
        assert "it was rolled back, and runs again" in failed
        assert (disk(stack, "cp-1") / CONFIG).read_text() == config
        assert started(machine(stack, "worker-1")) == worker
        assert (for_joining_nodes(stack)["maxPods"], for_joining_nodes(stack).get("reservedSystemCPUs")) == (50, None)
        assert "reservedSystemCPUs" not in json.dumps(stack.resources("index:Node"))
    assert "cluster.kubelet.config was withdrawn" in stack.slipway("status", ok=False)

    stack.config["cluster"]["kubelet"]["config"] = {"maxPods": 50}
    assert stack.up().changes == {"~ Cluster cluster"}
    stack.slipway("status", "--wait")


def test_a_worker_takes_a_flag_back_by_itself_when_the_run_is_killed(stack):
    unit, worker = disk(stack, "worker-1") / UNIT, machine(stack, "worker-1")
    before = unit.read_text()
    stack.config["nodes"]["worker-1"] = {"kubelet": {"extraArgs": {"reserved-cpus": NO_SUCH_CPU}}}
    stack.interrupt_up(lambda: "reserved-cpus" in unit.read_text())
    eventually(
        lambda: "it was rolled back, and runs again" in (disk(stack, "worker-1") / "var/log/slipway.log").read_text()
    )
    assert unit.read_text() == before
    assert "reserved-cpus" not in worker.run("pgrep", "--list-full", "kubelet")


def test_another_cpu_policy_drains_the_node_and_deletes_its_checkpoint(stack):
    kube, checkpoint = Kube(stack), disk(stack, "worker-1") / "var/lib/kubelet/cpu_manager_state"
    kube.serve("web", replicas=1, min_available=0, node="worker-1")
    (before,) = kube.pods("web")
    assert json.loads(checkpoint.read_text())["policyName"] == "none"
    stack.config["nodes"]["worker-1"] = {
        "kubelet": {"config": {"cpuManagerPolicy": "static", "reservedSystemCPUs": "0"}}
    }
    stack.up()
    assert json.loads(checkpoint.read_text())["policyName"] == "static"
    assert before["metadata"]["uid"] not in [pod["metadata"]["uid"] for pod in kube.pods("web")]
    assert not kube.nodes()["worker-1"]["spec"].get("unschedulable")
    kube("delete", "deployment", "web")


def test_an_etcd_that_does_not_start_is_rolled_back(stack):
    manifest = disk(stack, "cp-1") / "etc/kubernetes/manifests/etcd.yaml"
    before = manifest.read_text()
    stack.config["cluster"]["etcd"] = {"extraArgs": {"election-timeout": "100"}}
    failed = stack.up(ok=False)
    assert "should be at least as 5 times as --heartbeat-interval" in failed
    assert "it was rolled back, and serves again" in failed
    assert manifest.read_text() == before
    del stack.config["cluster"]["etcd"]


def test_an_upgrade_leaves_a_snapshot_that_only_the_stack_opens(stack):
    Kube(stack)("create", "secret", "generic", "saved", "--from-literal=word=kept")
    stack.config["cluster"] |= {"version": "1.34.3", "kubelet": {"config": {"maxPods": 70}}}
    stack.up()
    statuses = [node["status"] for node in Kube(stack).nodes().values()]
    assert {(each["nodeInfo"]["kubeletVersion"], each["capacity"]["pods"]) for each in statuses} == {("v1.34.3", "70")}
    (snapshot,) = (disk(stack, "cp-1") / "var/lib/slipway/snapshots").iterdir()
    assert snapshot.read_bytes().startswith(b"age-encryption.org/v1")
    shutil.copy(snapshot, stack.folder / "snapshot.age")
    assert "The archive is sound: Kubernetes 1.33.4" in stack.slipway("restore", "snapshot.age", "--verify-only")
    assert stack.slipway("snapshot-key").stdout.strip() not in stack.stored_text()
    stack.assert_settled()
