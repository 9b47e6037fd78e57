"""The autoscaler on each cloud, under Pulumi's mocks: its token, the metadata block, its secrets and its order."""

import base64
import gzip
import re

import pulumi
import pytest

from slipway.components.autoscaler import ClusterAutoscaler, NodeGroup, NodeGroups
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.configuration import SecretInput
from slipway.settings.autoscaler import Autoscaler
from tests.components.machines import test_metal
from tests.support import azure_mocks, mocks
from tests.support.mocks import in_the_clear, revealed

PLANTED = ["plantedflag", "70717273", "plantedmirror"]
SCALED = {
    "cluster": {
        "version": "1.34.3",
        "kubelet": {"extraArgs": {"vmodule": SecretInput("plantedflag=1")}},
        "mirrors": {"kubernetes": SecretInput("https://mirror.test/plantedmirror")},
    },
    "pools": {"burst": {"max": 3, "sysctls": {"kernel.shmmax": SecretInput("70717273")}}},
    "autoscaler": {},
}
CLOUDS = {"metal": test_metal.build, "azure": azure_mocks.build}


@pytest.fixture(scope="module")
def graphs():
    return {cloud: build(**SCALED) for cloud, build in CLOUDS.items()}


def user_data(graph):
    """All that a new machine runs, decoded."""
    if vault := graph.get("Secret azure-pool-burst"):
        assert mocks.is_secret(vault.inputs["properties"]) or mocks.is_secret(vault.inputs["properties"]["value"])
        return gzip.decompress(base64.urlsafe_b64decode(revealed(vault.inputs)["properties"]["value"])).decode()
    held = graph["Secret cluster-autoscaler-cloud-config"].inputs["stringData"]
    assert in_the_clear(held) == ""
    script = base64.b64decode(re.search('cloudinit = "(.*)"', revealed(held)["cloud-config"])[1]).decode()
    steps = re.search(r"^steps=\( (.*) \)$", script, re.MULTILINE)[1].split()
    return script + "".join(base64.b64decode(step).decode() for step in steps)


def pod(graph):
    return revealed(graph["Deployment autoscaler"].inputs)["spec"]["template"]["spec"]


@pytest.mark.parametrize("cloud", CLOUDS)
def test_secret_settings_reach_new_machines_and_no_plain_input_or_other_object(graphs, cloud):
    graph = graphs[cloud]
    assert [secret for secret in PLANTED if secret not in user_data(graph)] == []
    assert [secret for secret in PLANTED if secret in in_the_clear([each.inputs for each in graph.values()])] == []
    objects = {key: each for key, each in graph.items() if each.request.type.startswith("kubernetes:")}
    assert [key for key, each in objects.items() if any(secret in str(each.inputs) for secret in PLANTED)] == []
    for scale_set in graph.of("VirtualMachineScaleSet").values():
        readable = azure_mocks.custom_data(scale_set["virtualMachineProfile"])
        assert [secret for secret in PLANTED if secret in readable] == []


@pytest.mark.parametrize(
    ("cloud", "endpoint"), [("metal", "metadata.platformequinix.com:443"), ("azure", "169.254.169.254:80")]
)
def test_fixed_and_autoscaled_nodes_block_the_metadata_service(graphs, cloud, endpoint):
    hosts = graphs[cloud].of("Host").values()
    assert {endpoint in host["metadataService"] for host in hosts} == {True}
    script = user_data(graphs[cloud])
    assert all(part in script for part in (endpoint, "slipway-block-metadata.service", "slipway/metadata-blocked=true"))


def test_whatever_needs_azures_metadata_service_has_the_hosts_network(graphs):
    azure = graphs["azure"]
    pods = [revealed(spec)["template"]["spec"] for spec in azure.specs("DaemonSet").values()]
    assert {each.get("hostNetwork") for each in [*pods, pod(azure)]} == {True}
    assert "hostNetwork" not in pod(graphs["metal"])


@pytest.mark.parametrize(
    ("values", "denies"),
    [
        ({}, False),
        ({"bpf": {"masquerade": True}}, True),
        ({"bpf": {"masquerade": True, "hostLegacyRouting": True}}, False),
    ],
)
def test_cilium_denies_the_metadata_service_where_it_bypasses_iptables(values, denies):
    graph = azure_mocks.build(calico=None, cilium={"kubeProxy": {"replace": True}, "values": values})
    policies = graph.specs("CiliumClusterwideNetworkPolicy")
    assert bool(policies) == denies
    for spec in policies.values():
        assert spec["enableDefaultDeny"] == {"egress": False, "ingress": False}
        rule = {"toCIDR": ["169.254.169.254/32"], "toPorts": [{"ports": [{"port": "80", "protocol": "TCP"}]}]}
        assert (spec["endpointSelector"], spec["egressDeny"][0]) == ({}, rule)


def test_a_cilium_that_would_deny_all_other_traffic_too_gets_a_warning_instead(monkeypatch):
    said = []
    monkeypatch.setattr(pulumi.log, "warn", lambda text, *_: said.append(text))
    cilium = {"version": "1.15.7", "kubeProxy": {"replace": True}, "values": {"bpf": {"masquerade": True}}}
    assert azure_mocks.build(calico=None, cilium=cilium).of("CiliumClusterwideNetworkPolicy") == {}
    assert any("bpf.hostLegacyRouting" in text for text in said)


@pytest.mark.parametrize("cloud", CLOUDS)
def test_no_token_is_declared_and_the_autoscaler_may_touch_no_secret(graphs, cloud):
    graph = graphs[cloud]
    assert graph.of("JoinToken") == {}
    assert "bootstrap.kubernetes.io/token" not in [each.get("type") for each in graph.of("Secret").values()]
    for kind in ("Role", "ClusterRole"):
        assert "secrets" not in str(graph[f"{kind} cluster-autoscaler"].inputs["rules"])
    assert graph.follows("Deployment autoscaler", "TokenRotation cluster")


def test_each_cloud_gets_a_new_token_to_where_its_machines_read_it(graphs):
    metal, azure = (graphs[cloud]["TokenRotation cluster"].inputs for cloud in CLOUDS)
    sources = [each["secretRef"]["name"] for each in pod(graphs["metal"])["containers"][0]["envFrom"]]
    assert (metal["restart"], sources[-1]) == (True, "cluster-autoscaler-join-token")
    url = re.search(r"^token_url=(.*)$", user_data(graphs["azure"]), re.MULTILINE)[1]
    assert (azure["restart"], f"token_urls=( {url} )" in azure["publish"]) == (False, True)


def test_nodes_of_removed_pools_are_marked_before_the_restart_and_the_run_waits_after_it(graphs):
    graph = graphs["metal"]
    ignored = revealed(graph.of("Secret")["cluster-autoscaler-environment"])["stringData"]
    assert graph["PoolRoster autoscaler"].inputs["ignoreLabel"] == ignored["METAL_CONTROLLER_NODE_IDENTIFIER_LABEL"]
    assert graph.follows("Deployment autoscaler", "PoolRoster autoscaler")
    assert graph.follows("Wait autoscaler", "Deployment autoscaler")
    assert graph["Wait autoscaler"].inputs["nodeGroups"] == [{"id": "burst", "min": 0, "max": 3}]


def test_a_pool_may_have_a_group_in_each_zone():
    def program():
        owners = {zone: pulumi.CustomResource("other:index:Set", zone) for zone in ("z1", "z2")}
        groups = {zone: NodeGroup(id=zone, min=0, max=2, owner=owner, pool="burst") for zone, owner in owners.items()}
        cloud = NodeGroups(provider="other", groups=groups, flags={"balance-similar-node-groups": "true"})
        ClusterAutoscaler(
            "autoscaler", cluster=ClusterHandle(kubeconfig="", identity=""), version="1.34.3", cloud=cloud
        )

    graph = mocks.declare(program)
    assert [each["name"] for each in graph.of("NodePool").values()] == ["burst"]
    assert all(graph.follows("NodePool autoscaler-burst", f"Set {zone}") for zone in ("z1", "z2"))
    wanted = {"--nodes=0:2:z1", "--nodes=0:2:z2", "--balance-similar-node-groups=true"}
    assert wanted <= set(pod(graph)["containers"][0]["command"])


@pytest.mark.parametrize("release", ["1.33.6", "1.34.5", "1.35.2", "1.36.1"])
def test_the_image_is_a_patch_release_of_the_clusters_minor_version(release):
    assert Autoscaler().image_for(f"{release[:4]}.9").endswith(f"/cluster-autoscaler:v{release}")
