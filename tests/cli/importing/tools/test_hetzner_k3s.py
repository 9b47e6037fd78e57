"""`slipway import` of the file of hetzner-k3s."""

import json

import pytest

from slipway.errors import SlipwayError
from tests.support.project import ROOT

LEAST = {
    "cluster_name": "small",
    "k3s_version": "v1.34.3+k3s1",
    "masters_pool": {"instance_type": "cx23"},
    "networking": {"allowed_networks": {"ssh": ["203.0.113.0/24"]}},
}


@pytest.fixture
def changed(imported, monkeypatch):
    monkeypatch.delenv("HCLOUD_TOKEN", raising=False)
    return lambda networking=None, **more: imported(
        {"k3s.yaml": json.dumps(LEAST | {"networking": LEAST["networking"] | (networking or {})} | more)}
    )


def test_the_example_becomes_a_valid_stack_that_must_be_rebuilt(imported):
    result = imported(ROOT / "examples/import/hetzner-k3s.yaml")
    assert result.errors == []
    assert "must be rebuilt, since k3s" in result.report
    assert "ExampleToken" not in result.file.read_text() + result.report
    assert result["hetzner"] == {
        "token": {"secure": "replace-me"},
        "location": ["fsn1", "nbg1", "hel1"],
        "allowedNetworks": ["203.0.113.0/28"],
        "openPorts": {"3478/udp": ["0.0.0.0/0"]},
        "networkCidr": "10.8.0.0/16",
    }
    assert result["pools"] == {
        "cp": {"role": "control-plane", "schedulable": True, "size": "cx23", "count": 3, "packages": ["nfs-common"]},
        "web": {
            "hetzner": {"location": "nbg1"},
            "size": "cax21",
            "count": 2,
            "labels": {"tier": "web"},
            "packages": ["open-iscsi"],
        },
        "batch": {
            "hetzner": {"location": "fsn1"},
            "size": "cx43",
            "min": 0,
            "max": 4,
            "taints": ["work=batch:NoSchedule"],
            "packages": ["nfs-common"],
        },
    }
    assert result["autoscaler"] == {"scaleDownDelayAfterAdd": "5m", "extraArgs": {"scan-interval": "30s"}}
    assert result["cilium"]["encryption"] == {"type": "wireguard", "nodeEncryption": True}
    cluster = result["cluster"]
    assert (cluster["version"], cluster["preJoinScript"]) == ("1.34.3", "modprobe nfs\n")
    assert cluster["apiServer"] == {"certSANs": ["api.example.net"], "extraArgs": {"event-ttl": "2h"}}


@pytest.mark.parametrize(
    ("ssh", "api", "allowed"),
    [
        (["0.0.0.0/0"], ["198.51.100.7/32"], ["198.51.100.7/32"]),
        (["198.51.100.7/32"], None, ["198.51.100.7/32"]),
        (["198.51.100.7/32"], ["203.0.113.0/24"], None),
        (["2001:db8::/32"], ["0.0.0.0/0"], None),
        (["0.0.0.0/0"], ["2001:db8::/32"], None),
        (None, None, None),
    ],
)
def test_nobody_gets_in_who_could_not_before_and_everyone_is_no_default(changed, ssh, api, allowed):
    result = changed({"allowed_networks": {"ssh": ssh, "api": api}})
    assert result["hetzner"].get("allowedNetworks") == allowed
    assert bool(result.errors) == (not allowed)


@pytest.mark.parametrize(
    ("cni", "sections"),
    [
        ({}, {"cilium": {"encryption": "wireguard"}, "calico": None}),
        ({"mode": "flannel", "encryption": False}, {"cilium": None, "calico": {}}),
        ({"mode": "cilium", "encryption": False}, {"cilium": {"kubeProxy": {"replace": True}}, "calico": None}),
    ],
)
def test_traffic_that_was_encrypted_stays_encrypted(changed, cni, sections):
    result = changed({"cni": cni})
    assert {name: result[name] for name in sections} == sections
    assert result.errors == []


def test_a_file_without_networking_has_the_default_of_encryption(imported):
    result = imported({"k3s.yaml": json.dumps({key: LEAST[key] for key in LEAST if key != "networking"})})
    assert result["cilium"] == {"encryption": "wireguard"}


def test_a_flag_that_is_repeated_is_not_lost_in_silence(changed):
    result = changed(kube_api_server_args=["feature-gates=A=true", "", "feature-gates=B=true"])
    assert result["cluster"]["apiServer"]["extraArgs"] == {"feature-gates": "B=true"}
    assert result.why("kube_api_server_args[0].feature-gates") == "another setting overrides it"


def test_secrets_come_from_the_environment_and_backups_announce_their_missing_key(changed, monkeypatch):
    monkeypatch.setenv("HCLOUD_TOKEN", "t" * 64)
    monkeypatch.setenv("ETCD_S3_SECRET_KEY", "planted")
    etcd = {"s3_enabled": True, "s3_endpoint": "s3.example.net", "s3_bucket": "old", "s3_access_key": "planted-id"}
    result = changed(datastore={"etcd": etcd})
    assert result.imported.sections["hetzner"]["token"].get_secret_value() == "t" * 64
    assert result["backup"]["s3"]["endpoint"] == "https://s3.example.net"
    assert "planted" not in result.file.read_text() + result.report
    assert ["backup.recipients" in each for each in result.errors] == [True]


def test_a_file_of_version_1_keeps_its_location_and_networks(imported):
    old = {"location": "hel1", "ssh_allowed_networks": ["198.51.100.0/24"], "post_create_commands": ["sync"]}
    old |= {"worker_node_pools": [{"name": "a", "instance_type": "cx23"}, {"name": "b", "external": {"nodes": [1]}}]}
    result = imported({"old.yaml": json.dumps({key: LEAST[key] for key in LEAST if key != "networking"} | old)})
    assert (result["hetzner"]["location"], result["hetzner"]["allowedNetworks"]) == (["hel1"], ["198.51.100.0/24"])
    assert (result["pools"]["a"], result["calico"]) == ({"size": "cx23", "count": 1}, {})
    assert result.why("worker_node_pools[1]") == "a stack on Hetzner Cloud holds no other servers"
    assert result.errors == []


def test_two_clusters_in_one_file_are_refused(imported):
    with pytest.raises(SlipwayError, match="takes one map of settings"):
        imported({"two.yaml": "masters_pool: {}\n---\nmasters_pool: {}\n"})


def test_a_misspelt_pod_network_is_announced(changed):
    assert "cluster.network" in changed({"cni": {"mode": "cillium"}}).errors[0]
