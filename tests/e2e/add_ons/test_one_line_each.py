"""The real metrics-server and local-path-provisioner, built from their Go modules, and the DNS settings."""

import pytest

from slipway.lab.core import debian, images, upstream
from tests.e2e.add_ons import lab
from tests.support.kube import Kube
from tests.support.project import eventually
from tests.tools import programs

pytestmark = pytest.mark.slow
NODES = {"cp-1": {"role": "control-plane"}, "worker-1": {}, "worker-2": {}}


def image_of(program):
    """Puts it where every lab's mirror finds it."""
    name, path = f"docker.io/slipway-lab/{program}:test", programs.add_on(program)
    registry = images.Registry(upstream.store(), debian.artifacts(print) / "image-base")
    registry.add(name, {f"usr/local/bin/{program}": path}, [program])
    return {"image": name}


def test_one_up_installs_them_and_spreads_dns(stack):
    cluster = {"metricsServer": image_of("metrics-server"), "localStorage": image_of("local-path-provisioner")}
    stack.config = {"lab": {}, "cluster": cluster | {"hardened": True}, "nodes": dict(NODES)}
    assert "warning" not in stack.up()
    kube = Kube(stack)
    assert len(set(lab.dns_nodes(kube))) == 2
    assert kube.get("pdb", "slipway-coredns", lab.SYSTEM)["spec"]["maxUnavailable"] == 1


def test_top_answers_with_tls_verified_in_both_directions(stack):
    kube = Kube(stack)
    eventually(lambda: all(name in kube("top", "nodes", check=False).split() for name in NODES))
    assert "<unknown>" not in eventually(lambda: (text := kube("top", "nodes")).count("Mi") == 3 and text)
    assert (
        "insecure" not in kube("get", "deployment/metrics-server", "apiservices", lab.SYSTEM, "--output=json").lower()
    )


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
    del stack.config["cluster"]["localStorage"], stack.config["cluster"]["metricsServer"]
    run = stack.up(ok=False)
    assert held in run
    assert "The local volumes on worker-2 keep working" in run
    assert not kube.get("storageclasses")["items"]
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
