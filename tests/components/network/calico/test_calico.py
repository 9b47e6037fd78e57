import functools
import hashlib
import http.server
import threading

import pulumi
import pulumi_kubernetes as k8s
import pytest

from slipway.components.network.calico import CalicoBgpPeers, CalicoRelease
from slipway.components.network.peering import AddressPool, BgpPeer, Peering
from tests.support.addressing import NODES, POOL, RACKS, TEMPLATE, build, existing, handle, own
from tests.support.mocks import declare, is_secret


def loopback(template=TEMPLATE, **calico):
    calico = {"attach": "manifest", "birdTemplate": str(template), **calico}
    return existing(calico=calico, bgp=RACKS, loadBalancer={**POOL, "mode": "loopback"})


def test_an_empty_section_installs_calico_on_the_pod_network():
    graph = build(own(calico={}))
    assert graph.of("Release")["calico"]["values"]["installation"]["calicoNetwork"] == {
        "bgp": "Disabled",
        "nodeAddressAutodetectionV4": {"kubernetes": "NodeInternalIP"},
        "ipPools": [
            {
                "name": "default-ipv4-ippool",
                "cidr": "10.244.0.0/16",
                "blockSize": 26,
                "encapsulation": "VXLANCrossSubnet",
                "natOutgoing": "Enabled",
                "nodeSelector": "all()",
            }
        ],
    }
    assert graph.follows("Release calico", "Release calico-crds")
    assert not graph.of("BGPConfigurationPatch")


@pytest.mark.parametrize(
    ("calico", "expected"),
    [
        ({}, ("crd.projectcalico.org.v1", "v3.32.1")),
        ({"version": "v3.31.7"}, None),
        ({"repository": "oci://example.net/c"}, ("oci://example.net/c/crd.projectcalico.org.v1", "v3.32.1")),
    ],
)
def test_the_crd_chart_lies_beside_the_operators_from_3_32(calico, expected):
    crds = build(own(calico=calico)).of("Release").get("calico-crds")
    assert (crds and (crds["chart"], crds["version"])) == expected


def test_ip_in_ip_needs_bgp_even_without_peers():
    values = build(own(calico={"encapsulation": "ipip"})).of("Release")["calico"]["values"]
    assert values["installation"]["calicoNetwork"]["bgp"] == "Enabled"


def test_by_default_metallb_allocates_and_calico_announces():
    graph = build(own(calico={}, bgp=RACKS, loadBalancer=POOL))
    values = graph.of("Release")["metallb"]["values"]
    assert (values["speaker"]["enabled"], values["frrk8s"]["enabled"]) == (False, False)
    assert not graph.of("BGPAdvertisement")
    assert graph.specs("BGPConfigurationPatch")["default"] == {
        "asNumber": 65001,
        "serviceLoadBalancerIPs": [{"cidr": "203.0.113.0/28"}],
    }
    assert graph.specs("BGPPeer")["tor-b.b1"] == {
        "node": "b1",
        "peerIP": "192.0.2.2",
        "asNumber": 65531,
        "sourceAddress": "UseNodeIP",
        "filters": ["slipway-no-pod-routes"],
    }
    assert graph.specs("BGPFilter")["slipway-no-pod-routes"] == {
        "exportV4": [
            {"action": "Reject", "matchOperator": "In", "cidr": "203.0.113.0/28", "source": "RemotePeers"},
            {"action": "Reject", "matchOperator": "In", "cidr": "10.244.0.0/16"},
        ],
        "importV4": [{"action": "Reject", "matchOperator": "In", "cidr": "0.0.0.0/0"}],
    }
    for first in ("BGPFilter calico-bgp-slipway-no-pod-routes", "NodePatch calico-bgp-b1", "Wait calico"):
        assert graph.follows("BGPPeer calico-bgp-tor-b.b1", first)
    assert graph.follows("Release metallb", "Wait calico")


def test_calico_is_silent_where_metallb_speaks():
    graph = build(own(calico={}, bgp=RACKS, loadBalancer={**POOL, "speaker": "metallb"}))
    assert {peer["apiVersion"] for peer in graph.of("BGPPeer").values()} == {"metallb.io/v1beta2"}


def test_removing_a_node_removes_exactly_its_objects():
    def inputs(nodes):
        return {key: each.inputs for key, each in build(own(calico={}, bgp=RACKS, nodes=nodes)).items()}

    before, after = inputs(NODES), inputs({name: node for name, node in NODES.items() if name != "a1"})
    del before["BGPPeer calico-bgp-tor-a.a1"]
    assert before == after


def test_a_peer_for_all_nodes_with_options_and_a_secret_of_the_users():
    options = {"sourceAddress": "none", "passwordSecret": "ours", "filters": "mine"}
    calico = {"bgp": {"announcePods": True, "nodeToNodeMesh": False, "peers": {"core": options}}}
    graph = build(own(calico=calico, bgp={"peers": {"core": {"address": "192.0.2.1", "asn": 65000}}}))
    assert graph.specs("BGPPeer") == {
        "core": {
            "peerIP": "192.0.2.1",
            "asNumber": 65000,
            "sourceAddress": "None",
            "filters": ["mine", "slipway-with-pod-routes"],
            "password": {"secretKeyRef": {"name": "ours", "key": "password"}},
        }
    }
    assert graph.specs("BGPConfigurationPatch")["default"]["nodeToNodeMeshEnabled"] is False
    assert graph.of("Role")["calico-bgp-core"]["rules"][0]["resourceNames"] == ["ours"]
    assert not graph.of("Secret")


def test_with_an_unknown_pod_network_only_the_pools_pass_the_filter():
    graph = build({"kubeconfig": "file", "calico": {"attach": "operator"}, "bgp": RACKS, "loadBalancer": POOL})
    _, *rules = graph.specs("BGPFilter")["slipway-no-pod-routes"]["exportV4"]
    assert [(rule["action"], rule["cidr"]) for rule in rules] == [("Accept", "203.0.113.0/28"), ("Reject", "0.0.0.0/0")]


@pytest.mark.parametrize(("attach", "kept"), [("operator", True), ("manifest", False)])
def test_an_empty_spec_is_kept_only_for_the_api_that_requires_one(attach, kept):
    """With the other API's CRD of 3.28, a spec that loses its fields but has an owner becomes an invalid null."""
    graph = build(existing(calico={"attach": attach}, bgp=RACKS))
    assert graph.follows("BGPConfigurationPatch calico-bgp-default", "Wait calico-bgp")
    assert ("BGPConfigurationPatch calico-bgp-default-spec" in graph) is kept


def test_peers_and_pools_may_be_outputs_and_then_follow_their_sources():
    def program():
        def source(name, value):
            return k8s.core.v1.ConfigMap(name, data={"value": value}).data["value"]

        cluster, later = handle(), pulumi.Output.from_input
        near = BgpPeer(address=source("one", "10.0.0.0"), asn=later(65530), gateway="10.0.0.0", multihop=later(False))
        far = BgpPeer(
            address=source("two", "10.9.9.1"), asn=65530, gateway=later("10.0.0.2"), multihop=True, password=later("x")
        )
        CalicoBgpPeers(
            "peers",
            cluster=cluster,
            calico=CalicoRelease("calico", cluster=cluster),
            peering=Peering(node_peers={"w1": {"router": near}, "w2": {"router": far}}),
            pools={"public": AddressPool(addresses=[source("block", "203.0.113.8/31")])},
        )

    graph = declare(program)
    peers = graph.specs("BGPPeer")
    assert (peers["router.w1"]["peerIP"], peers["router.w1"].get("reachableBy")) == ("10.0.0.0", None)
    assert (peers["router.w2"]["peerIP"], peers["router.w2"]["reachableBy"]) == ("10.9.9.1", "10.0.0.2")
    assert graph.specs("BGPConfigurationPatch")["default"]["serviceLoadBalancerIPs"] == [{"cidr": "203.0.113.8/31"}]
    assert is_secret(graph.of("Secret")["peers-router.w2"]["stringData"])
    for source in ("ConfigMap one", "ConfigMap block", "Release calico"):
        assert graph.follows("BGPPeer peers-router.w1", source)
    assert not graph.follows("BGPPeer peers-router.w1", "ConfigMap two")


def test_the_loopback_mode_goes_from_template_to_patch_to_peer_to_metallb():
    graph = build(loopback())
    order = ["ConfigMap calico-loopback", "DaemonSetPatch calico-loopback", "BGPPeer calico-loopback-metallb"]
    for earlier, later in zip(order, [*order[1:], "BGPPeer metallb-calico"], strict=True):
        assert graph.follows(later, earlier)
    assert graph.specs("BGPPeer")["calico"] == {"myASN": 65480, "peerASN": 65001, "peerAddress": "127.0.0.1"}
    assert graph.specs("BGPConfigurationPatch") == {"default": {"asNumber": 65001}}
    assert graph.of("IPPool")["metallb-default"]["apiVersion"] == "crd.projectcalico.org/v1"


def test_the_patch_lines_up_with_the_live_lists_so_that_a_second_preview_is_empty():
    graph = build(loopback())
    (config_map,) = graph.of("ConfigMap")
    pod = graph.specs("DaemonSetPatch")["calico-node"]["template"]["spec"]
    assert pod["volumes"] == [{"name": "run"}, {"name": "bird-template", "configMap": {"name": config_map}}]
    theirs, ours = pod["containers"][0]["volumeMounts"]
    assert theirs == {"name": "run", "mountPath": "/run"}
    assert ours["mountPath"] == "/etc/calico/confd/templates/bird.cfg.template"


def test_the_template_of_another_version_is_refused():
    with pytest.raises(pulumi.RunError, match=r"calico-node runs v3\.30\.2"):
        build(loopback(version="v3.28.1"), image="registry.example.net:5000/calico/node:v3.30.2")


def test_the_template_may_come_from_a_url():
    def sha256(path):
        return hashlib.sha256(path.read_bytes()).hexdigest()

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=TEMPLATE.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            pinned = loopback(f"{url}/{TEMPLATE.name}", birdTemplateSha256=sha256(TEMPLATE))
            assert build(pinned).of("ConfigMap") == build(loopback()).of("ConfigMap")
            with pytest.raises(pulumi.RunError, match=r"404.*name the file in `calico\.birdTemplate`"):
                build(loopback(f"{url}/missing", birdTemplateSha256=sha256(TEMPLATE)))
            other = "chart/templates/installation.yaml"
            with pytest.raises(pulumi.RunError, match=f"has the SHA-256 {sha256(TEMPLATE.parent / other)}, not "):
                build(loopback(f"{url}/{other}", birdTemplateSha256=sha256(TEMPLATE)))
            with pytest.raises(pulumi.RunError, match="is a Kubernetes manifest"):
                build(loopback(f"{url}/{other}", birdTemplateSha256=sha256(TEMPLATE.parent / other)))
        finally:
            server.shutdown()
