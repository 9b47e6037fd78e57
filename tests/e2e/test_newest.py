"""The newest supported Kubernetes, with the etcd that its kubeadm asks for, both built from their Go modules."""

import json

import pyrage
import pytest

from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.settings.lab.facts import COMPILED_VERSION
from tests.support.kube import Kube
from tests.support.servers import VIRTUAL_IP, etcd_members, etcdctl

pytestmark = pytest.mark.slow


def machine(stack, name):
    return Machine(Lab(stack.resources("lab:Network")[0]["outputs"]["lab"]), name)


def test_up_builds_a_working_cluster(stack):
    key = pyrage.x25519.Identity.generate()
    (stack.folder / "key.txt").write_text(f"# test only\n{key}\n")
    stack.config = {
        "lab": {},
        "cluster": {"version": COMPILED_VERSION, "virtualIp": VIRTUAL_IP},
        "nodes": {"cp-1": {"role": "control-plane"}, "worker-1": {}, "worker-2": {}},
        "backup": {"recipients": str(key.to_public())},
    }
    assert "warning" not in stack.up()
    assert "got its answer" in stack.slipway("lab", "check")
    kube = Kube(stack)
    assert json.loads(kube("get", "--raw=/version"))["gitVersion"] == f"v{COMPILED_VERSION}"
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in kube.nodes().values()} == {f"v{COMPILED_VERSION}"}
    (status,) = json.loads(etcdctl(machine(stack, "cp-1"), "endpoint", "status", "-w", "json"))
    assert f"etcd:{status['Status']['version']}-" in machine(stack, "cp-1").run(
        "cat", "/etc/kubernetes/manifests/etcd.yaml"
    )
    stack.preview("--refresh", "--expect-no-changes")


def test_settings_roll_out(stack):
    stack.config["cluster"] |= {
        "apiServer": {"extraArgs": {"request-timeout": "2m"}},
        "kubelet": {"config": {"maxPods": 50}},
    }
    stack.up()
    assert "--request-timeout=2m" in machine(stack, "cp-1").run("pgrep", "--list-full", "kube-apiserver")
    assert {node["status"]["capacity"]["pods"] for node in Kube(stack).nodes().values()} == {"50"}
    stack.assert_settled()


def test_a_control_plane_joins_and_leaves(stack):
    del stack.config["nodes"]["worker-2"]
    stack.config["nodes"]["cp-2"] = {"role": "control-plane"}
    stack.up()
    assert etcd_members(machine(stack, "cp-2")) == ["cp-1", "cp-2"]
    assert stack.slipway("status", "--wait").stdout.endswith("Healthy.\n")
    del stack.config["nodes"]["cp-2"]
    stack.up()
    assert etcd_members(machine(stack, "cp-1")) == ["cp-1"]


def test_a_backup_restores(stack):
    Kube(stack)("create", "secret", "generic", "saved", "--from-literal=word=before-the-backup")
    stack.slipway("backup", "saved.age")
    machine(stack, "cp-1").run("/opt/slipway/bin/forget-host", "--yes")
    stack.slipway("restore", "saved.age", "--identity", "key.txt", "--yes")
    assert Kube(stack).get("secret", "saved")["data"]
    assert stack.slipway("status", "--wait").stdout.endswith("Healthy.\n")


def test_destroy_removes_it(stack):
    lab = machine(stack, "cp-1").lab
    stack.destroy()
    assert not stack.resources()
    assert not lab.folder.exists()
