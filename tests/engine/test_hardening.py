"""Hardening a running cluster, on fake hosts."""

import copy

import pytest

from slipway.host.files.kubelet_approver import FIXED_NODES, PATHS
from tests.support.reviews import review_of


def verifying(world):
    return sorted(name for name, host in world.hosts.items() if host.verifies_kubelets)


def add_unlisted_node(world, name, labels):
    """One that joined with a self-signed certificate, and to which Slipway has no login."""
    node = world.nodes[name] = copy.deepcopy(world.nodes["w-1"])
    node["metadata"] |= {"name": name, "annotations": {}, "labels": labels}
    node["status"]["addresses"][0]["address"] = "198.51.100.200"


def test_one_run_hardens_a_cluster_and_api_servers_verify_last(simulated, world):
    project = simulated("cp-1", "cp-2", "cp-3", "w-1", hardened=False)
    assert not any(PATHS[0] in host.files for host in world.hosts.values())
    add_unlisted_node(world, "burst-a", {"slipway/node-pool": "burst"})
    del project.config["cluster"]["hardened"]
    review = review_of(project)
    assert review.verdict[0].startswith("Hardens the cluster: it turns profiling off")
    for words in (
        "control plane restarts on",
        "kubelet restarts on 4",
        "restarts once more",
        "expire after an hour",
    ):
        assert words in " ".join(review.disruptive)

    project.up()
    assert (verifying(world), world.lost_logs, world.only("drain")) == (["cp-1", "cp-2", "cp-3"], set(), [])
    last = ["kubelet w-1", "harden-kubelet burst-a", "upgrade cp-1", "upgrade cp-2", "upgrade cp-3"]
    assert world.only("kubelet", "harden-kubelet", "upgrade")[-5:] == last
    assert len(world.only("own-etcd-folder")) == 3
    assert all(PATHS[0] in world[name].files for name in verifying(world))


@pytest.mark.long
def test_it_is_refused_for_an_adopted_cluster_or_pods_with_stale_tokens_until_the_file_says_more(simulated, world):
    project = simulated("cp-1", "w-1", hardened=False)
    world["cp-1"].stamp["kept"] = "/etc/containerd/config.toml"
    world["cp-1"].do_stale_tokens = lambda: "1e+06\n"
    del project.config["cluster"]["hardened"]
    for run in (project.preview, project.up):
        assert "Set cluster.hardened to false to keep it as it is, or to true" in run(ok=False)
    project.config["cluster"]["hardened"] = True
    for run in (project.preview, project.up):
        assert "has seen pods that do not reload their service account's token" in run(ok=False)
    assert world.events == []
    project.config["cluster"]["apiServer"] = {"extraArgs": {"service-account-extend-token-expiration": "true"}}
    project.up()
    assert verifying(world) == ["cp-1"]


@pytest.mark.slow
def test_verification_waits_for_every_node_and_then_outlives_edits_and_drift(simulated, world):
    project = simulated("cp-1", "w-1", "w-2", hardened=False)
    cluster = project.config["cluster"]
    add_unlisted_node(world, "by-hand", {})
    cluster |= {"hardened": True, "upgrade": {"canaries": ["control-plane", "w-1"]}}
    assert "do not verify kubelets yet, because by-hand, w-2 would lose" in project.up()
    assert "verify no kubelet yet, because that of by-hand has no" in project.slipway("status", ok=None)
    assert "unless that still waits for by-hand, w-2" in " ".join(review_of(project).verdict)
    assert verifying(world) == []

    del world.nodes["by-hand"], cluster["upgrade"]
    project.up()
    assert (verifying(world), world.lost_logs) == (["cp-1"], set())

    cluster["scheduler"] = {"extraArgs": {"v": "2"}}
    del project.config["nodes"]["w-2"]
    project.up()
    entries = {name: world[name].address for name in ("cp-1", "w-1")}
    assert (verifying(world), world.approver_objects[f"ConfigMap/{FIXED_NODES}"]["data"]) == (["cp-1"], entries)

    world.approver_objects.clear()
    assert f"the ConfigMap {FIXED_NODES} is missing" in project.up("--refresh")
    assert world.approver_objects[f"ConfigMap/{FIXED_NODES}"]["data"] == entries
    project.assert_no_drift()

    project.up("--replace", project.urn("KubeletVerification", "cluster"))
    assert world.approver_objects

    cluster["hardened"] = False
    project.up()
    assert (verifying(world), world.approver_objects) == ([], {})
    assert "remove-unit cp-1" in world.events[-1:]


@pytest.mark.slow
def test_a_run_fails_if_a_kubelet_gets_no_certificate(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    world["cp-1"]._handshake = lambda name: 35 if name == "w-1" else 0
    assert "`slipway logs cp-1 slipway-approve-kubelets` says why" in project.up(ok=False)
