"""The DNS settings, and the real local-path-provisioner, which is built from its Go module."""

import pytest

from tests.e2e.add_ons import lab
from tests.support.kube import Kube

pytestmark = pytest.mark.slow
NODES = {"cp-1": {"role": "control-plane"}, "worker-1": {}, "worker-2": {}}


def test_one_up_installs_storage_and_spreads_dns(stack):
    cluster = {"localStorage": lab.image_of("local-path-provisioner")}
    stack.config = {"lab": {}, "cluster": cluster, "nodes": dict(NODES)}
    assert "warning" not in stack.up()
    kube = Kube(stack)
    assert len(set(lab.dns_nodes(kube))) == 2
    assert kube.get("pdb", "slipway-coredns", lab.SYSTEM)["spec"]["maxUnavailable"] == 1


def test_a_claim_binds(stack):
    kube = Kube(stack)
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    kube.apply(lab.named("PersistentVolumeClaim", "data", spec=size))
    container = {"volumeMounts": [{"name": "data", "mountPath": "/data"}], "securityContext": {"runAsUser": 1000}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    lab.start(kube, "writer", "worker-2", "echo kept >/data/word; exec sleep 86400", container, volumes=volumes)
    assert kube("exec", "writer", "--", "cat", "/data/word") == "kept\n"


def test_dns_settings_apply_and_outlast_kubeadm(stack):
    kube = Kube(stack)
    lab.serve_names(kube)
    stack.config["cluster"]["dns"] = lab.DNS | {"replicas": 3}
    assert stack.up().changes == {"~ ClusterDns cluster"}
    assert lab.dns_nodes(kube) == list(NODES)
    lab.assert_resolves(kube, "writer")

    # This runs `kubeadm upgrade apply`, which writes CoreDNS's objects again.
    stack.config["cluster"]["scheduler"] = {"extraArgs": {"v": "1"}}
    stack.up()
    assert "restartedAt" not in kube("get", "deployment/coredns", lab.SYSTEM, "--output=json")
    stack.slipway("status", "--wait")
    stack.assert_no_drift()
    assert lab.dns_nodes(kube) == list(NODES)
    lab.assert_resolves(kube, "writer")


def test_a_volume_outlives_the_setting_and_keeps_its_node_from_leaving(stack):
    kube, held = Kube(stack), "worker-2 holds the only copy of the local volumes pvc-"
    del stack.config["nodes"]["worker-2"]
    assert held in stack.preview()
    stack.config["nodes"] = dict(NODES)
    del stack.config["cluster"]["localStorage"]
    assert "The local volumes on worker-2 keep working" in stack.up()
    assert not kube.get("storageclasses")["items"]
    del stack.config["nodes"]["worker-2"]
    assert held in stack.up(ok=False)
    assert kube("exec", "writer", "--", "cat", "/data/word") == "kept\n"

    kube("annotate", "pv", "--all", "slipway/abandon=true")
    stack.up()
    assert list(kube.nodes()) == ["cp-1", "worker-1"]


def test_the_budget_blocks_no_drain_of_two_nodes_and_no_destroy(stack):
    kube = Kube(stack)
    kube("cordon", "cp-1")
    stack.config["cluster"]["upgrade"] = {"drainTimeout": "1m"}
    stack.config["nodes"]["worker-1"] = {"inMaintenance": True}
    stack.up()
    assert "worker-1" not in lab.dns_nodes(kube)
    stack.destroy()
