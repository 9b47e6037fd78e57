import copy
import dataclasses
from ipaddress import ip_address, ip_network

import pulumi
import pytest

from slipway.components.network.load_balancer import KubeVip, MetalLb
from slipway.components.network.peering import AddressPool, BgpPeer, Peering
from tests.support.addressing import NODES, POOL, RACKS, build, handle, own
from tests.support.mocks import declare, is_secret


def with_password(**more):
    bgp = copy.deepcopy(RACKS)
    bgp["peers"]["tor-a"] |= {"password": "sesame", **more}
    return bgp


def test_metallb_speaks_to_each_rack_under_the_nodes_own_number():
    graph = build(own(bgp=RACKS, loadBalancer=POOL))
    assert graph.specs("BGPPeer") == {
        "tor-a": {
            "myASN": 65001,
            "peerASN": 65530,
            "peerAddress": "192.0.2.1",
            "nodeSelectors": [{"matchLabels": {"rack": "a"}}],
        },
        "tor-b.b1": {
            "myASN": 65002,
            "peerASN": 65531,
            "peerAddress": "192.0.2.2",
            "nodeSelectors": [{"matchLabels": {"kubernetes.io/hostname": "b1"}}],
        },
    }
    assert graph.specs("BGPAdvertisement") == {"slipway": {"ipAddressPools": ["default"]}}
    assert graph.of("Release")["metallb"]["values"]["frrk8s"] == {"enabled": False}


def test_objects_follow_the_webhook_the_release_and_the_privileged_namespace():
    graph = build(own(bgp=with_password(), loadBalancer=POOL))
    for key in ("IPAddressPool metallb-default", "BGPPeer metallb-tor-a", "BGPAdvertisement metallb-slipway"):
        assert graph.follows(key, "Wait metallb-webhook")
    assert graph.follows("Wait metallb-webhook", "Release metallb")
    assert graph.follows("Release metallb", "Namespace metallb")
    assert graph.follows("BGPPeer metallb-tor-a", "Secret metallb-tor-a")
    assert is_secret(graph.of("Secret")["metallb-bgp-tor-a"]["stringData"])
    labels = graph.of("Namespace")["metallb-system"]["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "privileged"


def test_a_new_node_edits_no_peer_that_exists():
    before = build(own(bgp=RACKS, loadBalancer=POOL)).specs("BGPPeer")
    more = {"b2": {"address": "192.0.2.32", "labels": {"rack": "b"}, "asn": 65003}}
    after = build(own(bgp=RACKS, loadBalancer=POOL, nodes=NODES | more)).specs("BGPPeer")
    assert after == before | {"tor-b.b2": after["tor-b.b2"]}


@pytest.mark.parametrize(("asn", "flag"), [(65530, True), (65001, False)])
def test_only_an_external_session_is_marked_multihop(asn, flag):
    graph = build(own(bgp=with_password(multihop=True, asn=asn), loadBalancer=POOL))
    assert graph.specs("BGPPeer")["tor-a"]["ebgpMultiHop"] is flag


def test_a_cluster_of_control_planes_announces_from_them():
    graph = build(own(loadBalancer=POOL, nodes={"cp": NODES["cp"] | {"schedulable": True}}))
    assert graph.of("Release")["metallb"]["values"]["speaker"]["ignoreExcludeLB"] is True
    assert list(graph.specs("L2Advertisement")) == ["slipway"]
    assert not graph.of("BGPPeer")


def test_an_old_version_gets_the_configmap_form():
    graph = build(own(bgp=RACKS, loadBalancer={**POOL, "metallb": {"version": "0.12.1"}}))
    values = graph.of("Release")["metallb"]["values"]
    assert values["psp"] == {"create": False}
    assert [pool["protocol"] for pool in values["configInline"]["address-pools"]] == ["bgp"]
    assert [peer["my-asn"] for peer in values["configInline"]["peers"]] == [65001, 65002]
    assert not graph.of("IPAddressPool")


def test_kube_vip_shows_its_peers_and_hides_their_passwords():
    pools = {"kept": {"addresses": "203.0.113.99", "autoAssign": False}, "more": "203.0.113.20-203.0.113.29"}
    graph = build(own(bgp=with_password(), loadBalancer={**POOL, "pools": pools, "speaker": "kubeVip"}))
    sets = graph.specs("DaemonSet")
    variables = [
        {v["name"]: v.get("value") for v in s["template"]["spec"]["containers"][0]["env"]} for s in sets.values()
    ]
    assert sorted((each["bgp_as"], each["bgp_peers"]) for each in variables) == [
        ("65001", "192.0.2.1:65530:$(password_0):false"),
        ("65002", "192.0.2.2:65531::false"),
    ]
    assert "sesame" not in str(sets)
    ranges = "203.0.113.0-203.0.113.15,203.0.113.20-203.0.113.29"
    assert graph.of("ConfigMap")["kubevip"]["data"] == {"range-global": ranges}


def test_a_new_node_in_one_rack_restarts_no_kube_vip_in_another():
    sections = own(bgp=RACKS, loadBalancer={**POOL, "speaker": "kube-vip"})
    before = build(sections).specs("DaemonSet")
    more = {"b2": {"address": "192.0.2.32", "labels": {"rack": "b"}}}
    after = build(sections | {"nodes": NODES | more}).specs("DaemonSet")
    assert (len(before), len(after)) == (2, 3)
    assert {name: after[name] for name in before} == before


def test_kube_vip_elects_a_node_to_answer_arp_on_the_chosen_interface():
    graph = build(own(loadBalancer={**POOL, "speaker": "kube-vip", "interfaces": "eth1"}))
    pod = graph.specs("DaemonSet")["kube-vip"]["template"]["spec"]
    variables = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
    assert {"vip_arp": "true", "svc_election": "true", "vip_interface": "eth1"}.items() <= variables.items()
    assert not [name for name in variables if name.startswith("bgp")]
    assert "affinity" not in pod


def variables_of(graph):
    specs = graph.specs("DaemonSet").values()
    return [
        {each["name"]: each.get("value") for each in spec["template"]["spec"]["containers"][0]["env"]} for spec in specs
    ]


def interface_for(variables, address, networks):
    """What kube-vip 1.2.3 does on a node with these networks by interface, and no default route."""
    assert variables.get("vip_interface"), "it exits: unable to find interface with default route"
    chosen = variables.get("vip_servicesinterface") or variables["vip_interface"]
    holders = (name for name, network in networks.items() if ip_address(address) in ip_network(network))
    return next(holders, variables["vip_interface"]) if chosen == "auto" else chosen


def test_kube_vip_answers_arp_on_each_nodes_own_interface_whatever_its_name():
    [variables] = variables_of(build(own(loadBalancer={"addresses": "192.0.2.200/29", "speaker": "kube-vip"})))
    for name in ("eth1", "bond0"):
        assert interface_for(variables, "192.0.2.200", {"eth0": "198.51.100.0/24", name: "192.0.2.0/24"}) == name


@pytest.mark.parametrize(
    "mode",
    [{}, {"peering": Peering(peers={"tor": BgpPeer(address="192.0.2.1", asn=1)})}, {"annotations": "example.net"}],
    ids=["layer2", "bgp", "annotations"],
)
def test_kube_vip_needs_no_default_route_in_any_mode(mode):
    cluster = dataclasses.replace(handle(), endpoint="api.example.net:7443")
    [variables] = variables_of(declare(lambda: KubeVip("kube-vip", cluster=cluster, pools={}, **mode)))
    assert interface_for(variables, "203.0.113.1", {}) == "lo"
    # The host has no route to the address of the Service `kubernetes` either.
    assert (variables["KUBERNETES_SERVICE_HOST"], variables["KUBERNETES_SERVICE_PORT"]) == ("api.example.net", "7443")


def test_both_speakers_take_peers_and_pools_that_are_outputs():
    def program():
        later, cluster = pulumi.Output.from_input, handle()
        peer = BgpPeer(
            address=later("10.0.0.1"), asn=later(65530.0), multihop=later(True), source_address=later("10.0.0.9")
        )
        peering = Peering(node_peers={"w1": {"router": peer}})
        pools = {"public": AddressPool(addresses=[later("203.0.113.8/31")])}
        MetalLb("metallb", cluster=cluster, pools=pools, mode="bgp", peering=peering)
        KubeVip("kube-vip", cluster=cluster, pools={}, peering=peering)

    graph = declare(program)
    assert graph.specs("BGPPeer")["router.w1"]["sourceAddress"] == "10.0.0.9"
    assert graph.specs("IPAddressPool")["public"]["addresses"] == ["203.0.113.8/31"]
    (speakers,) = graph.specs("DaemonSet").values()
    variables = speakers["template"]["spec"]["containers"][0]["env"]
    assert {"name": "bgp_peers", "value": "10.0.0.1:65530::true"} in variables
    assert not graph.of("Deployment")
