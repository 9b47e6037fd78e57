"""Every breakage of the table, one at a time, on the smallest cluster. test_dev.py runs a sample.

To resume a run, name a file in SLIPWAY_TEST_PASSED. The rows that pass are added to it, and those in it are skipped.
"""

import os
import pathlib

import pytest

from tests.e2e import breakages

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(stack):
    nodes = {breakages.CP: {"role": "control-plane"}, breakages.WORKER: {}}
    stack.config = {"lab": {}, "cluster": {"version": "1.34.3", **breakages.SETTINGS}, "nodes": nodes}
    stack.up()
    return stack


@pytest.mark.parametrize("breakage", breakages.BREAKAGES, ids=lambda each: each.name)
def test_status_names_it_and_up_repairs_it_or_says_how(cluster, breakage, tmp_path):
    passed = pathlib.Path(os.environ.get("SLIPWAY_TEST_PASSED") or tmp_path / "passed")
    passed.touch()
    if breakage.name in passed.read_text().split():
        pytest.skip("it passed in an earlier run")
    breakages.check(cluster, breakage)
    with passed.open("a") as file:
        print(breakage.name, file=file)


def test_what_others_own_is_left_alone(cluster):
    machine = breakages.machine(cluster, breakages.CP)
    kubectl = ("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", "--namespace=kube-system")
    machine.run(*kubectl, "scale", "deployment/coredns", "--replicas=3")
    machine.run(*kubectl, "set", "resources", "deployment/coredns", "--limits=memory=300Mi")
    machine.run(*kubectl, "patch", "configmap/coredns", '--patch={"data": {"extra.db": "theirs"}}')
    machine.run("sed", "-i", "2a oom_score = -5", "/etc/containerd/config.toml")
    machine.run("chmod", "600", "/var/lib/kubelet/config.yaml")
    machine.run("kubeadm", "certs", "renew", "all")
    cluster.assert_no_drift()

    machine.run(*kubectl, "delete", "clusterrolebinding", "system:coredns")
    assert "the ClusterRoleBinding system:coredns is missing" in cluster.up("--refresh")
    shown = "--output=jsonpath={.spec.replicas} {..limits.memory}"
    assert machine.run(*kubectl, "get", "deployment/coredns", shown) == "3 300Mi"
