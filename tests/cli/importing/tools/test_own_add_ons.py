"""The tools' metrics-server, DNS and local storage become settings of the cluster, and nothing skips TLS."""

import json

import pytest

from slipway.settings.core.stackfile import StackFile
from tests.cli.importing.tools.test_hetzner_k3s import LEAST
from tests.support.project import ROOT

VARIABLES = """
kube_version: v1.34.3
metrics_server_enabled: true
metrics_server_kubelet_insecure_tls: true
dns_min_replicas: 3
upstream_dns_servers: [192.0.2.53]
enable_nodelocaldns: true
coredns_external_zones:
  - {zones: [corp.example, "other.example:1053"], nameservers: [192.0.2.1], cache: 5}
nodelocaldns_external_zones:
  - {zones: ["Corp.Example.:53"], nameservers: [192.0.2.1, 192.0.2.2]}
local_path_provisioner_enabled: true
local_path_provisioner_claim_root: /srv/volumes/
local_path_provisioner_reclaim_policy: Retain
local_path_provisioner_is_default_storageclass: "false"
local_path_provisioner_storage_class: fast
"""


def test_kubespray(imported):
    inventory = "[kube_control_plane]\ncp ansible_host=192.0.2.11\n[kube_node]\ncp\n"
    result = imported({"hosts.ini": inventory, "group_vars/all.yml": VARIABLES})
    cluster = result["cluster"]
    assert (result.errors, result["charts"], cluster["metricsServer"]) == ([], None, True)
    assert cluster["dns"] == {
        "replicas": 3,
        "upstreams": ["192.0.2.53"],
        "stubDomains": {"corp.example": ["192.0.2.1", "192.0.2.2"]},
        "nodeCache": True,
    }
    assert cluster["localStorage"] == {"path": "/srv/volumes/", "reclaimPolicy": "Retain", "defaultClass": False}
    assert "always verifies" in result.why("metrics_server_kubelet_insecure_tls")
    assert "no such setting" in result.why("local_path_provisioner_storage_class")
    assert "port 53" in result.why("coredns_external_zones[0].zones[1]")


@pytest.mark.parametrize(("example", "dns"), [("k0sctl.yaml", None), ("kubeone", {"nodeCache": True})])
def test_the_other_tools(imported, example, dns):
    result = imported(ROOT / "examples/import" / example)
    assert (result.errors, result["cluster"]["metricsServer"], result["cluster"].get("dns")) == ([], True, dns)
    assert "insecure" not in result.file.read_text()


@pytest.mark.parametrize("under_add_ons", [True, False])
@pytest.mark.parametrize("enabled", [True, False])
def test_hetzner_k3s(imported, under_add_ons, enabled):
    storage, metrics = ({name: {"enabled": enabled}} for name in ("local_path_storage_class", "metrics_server"))
    given = {"addons": metrics | storage} if under_add_ons else {"addons": metrics} | storage
    result = imported({"k3s.yaml": json.dumps(LEAST | given)})
    cluster = StackFile.load(result.file).read().settings.cluster
    assert (result.errors, bool(cluster.metrics_server), bool(cluster.local_storage)) == ([], enabled, enabled)
    assert not (enabled and "local_path" in result.report)
