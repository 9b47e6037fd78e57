import pathlib
import random
from ipaddress import IPv4Address, IPv4Network

import pytest
from ruamel.yaml import YAML

from slipway.settings.core import loader
from slipway.settings.load_balancer import addresses
from slipway.settings.load_balancer.resolved import mode_of, pod_network_speaks, speaker_of
from tests.support.addressing import NODES, POOL, RACKS, existing, own


def peer(name="tor", **keys):
    return {"peers": {name: {"address": "192.0.2.1", "asn": 65530, **keys}}}


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ({}, ("metallb", "layer2", True)),
        ({"bgp": RACKS}, ("metallb", "bgp", False)),
        ({"calico": {}}, ("metallb", "layer2", True)),
        ({"calico": {}, "bgp": RACKS}, ("calico", "bgp", True)),
        ({"cilium": {}, "bgp": RACKS}, ("cilium", "bgp", True)),
        ({"cilium": {}}, ("metallb", "layer2", True)),
        ({"cilium": {"kubeProxy": {"replace": True}}}, ("cilium", "layer2", True)),
        ({"bgp": RACKS, "loadBalancer": {**POOL, "mode": "Layer-2"}}, ("metallb", "layer2", True)),
        ({"calico": {}, "bgp": RACKS, "loadBalancer": {**POOL, "speaker": "KubeVIP"}}, ("kube-vip", "bgp", False)),
    ],
)
def test_the_default_suits_the_network(sections, expected):
    settings = loader.read(own(**{"loadBalancer": POOL, **sections})).require()
    assert (speaker_of(settings), mode_of(settings), pod_network_speaks(settings)) == expected


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("203.0.113.7", ["203.0.113.7/32"]),
        (" 203.0.113.1 \u2013 203.0.113.9 ", ["203.0.113.1-203.0.113.9"]),
        ("203.0.113.0/255.255.255.240, 203.0.113.64/30,", ["203.0.113.0/28", "203.0.113.64/30"]),
    ],
)
def test_addresses_are_read_as_people_type_them(typed, meant):
    settings = loader.read(own(loadBalancer={"addresses": typed})).require()
    assert settings.load_balancer.summary == {"default": meant}


def test_a_range_becomes_networks_with_exactly_its_addresses():
    rng = random.Random(5)
    for _ in range(200):
        first = rng.randrange(2**24, 2**31)
        last = first + rng.randrange(300)
        networks = addresses.networks(f"{IPv4Address(first)}-{IPv4Address(last)}")
        assert [int(each) for network in networks for each in IPv4Network(network)] == list(range(first, last + 1))


@pytest.mark.parametrize(
    ("section", "others", "words"),
    [
        ({}, {}, "loadBalancer.addresses: is missing"),
        ({"pools": {"a": {}}}, {}, "pools.a.addresses: is missing"),
        ({"addresses": "203.0.113.5/28"}, {}, "did you mean 203.0.113.0/28?"),
        ({"addresses": "203.0.113.9-203.0.113.1"}, {}, "runs backwards"),
        ({"addresses": "203.0.113.1-9"}, {}, "did you mean 203.0.113.1-203.0.113.9?"),
        ({"addresses": "2001:db8::/120"}, {}, "IPv6 needs a dual-stack cluster"),
        ({"pools": {"a": ["nonsense"]}}, {}, "is not an IPv4 network or range"),
        ({"addresses": "224.0.0.0/28"}, {}, "multicast"),
        ({"pools": {"My Pool": POOL}}, {}, "as in my-pool"),
        ({**POOL, "pools": {"default": "198.51.100.0/28"}}, {}, "`addresses` is short for this pool"),
        (
            {**POOL, "pools": {"b": "203.0.113.15-203.0.113.20"}},
            {},
            "overlaps 203.0.113.0/28 in loadBalancer.addresses",
        ),
        ({"addresses": "10.244.9.0/24"}, {}, "overlaps cluster.podCidr"),
        ({"addresses": "10.95.255.250-10.96.0.0"}, {}, "overlaps cluster.serviceCidr"),
        ({"addresses": "192.0.2.30-192.0.2.40"}, {}, "overlaps nodes.b1.address"),
        ({"addresses": "192.0.2.2"}, {"bgp": RACKS}, "overlaps bgp.peers.tor-b.address"),
        ({"pools": {"a": {"addresses": "203.0.113.0", "avoidBuggyIPs": True}}}, {}, "leaves this pool no address"),
        ({**POOL, "mode": "bgp"}, {}, "no router would learn"),
        ({**POOL, "speaker": "calico"}, {"bgp": RACKS}, "needs the `calico` section"),
        ({**POOL, "speaker": "calico", "mode": "layer2"}, {"calico": {}}, "Calico announces only by BGP"),
        ({**POOL, "speaker": "metallb", "mode": "loopback"}, {"bgp": RACKS}, "`loopback` is Calico's"),
        ({**POOL, "interfaces": "eth0"}, {"bgp": RACKS}, "is for `mode: layer2`"),
        ({**POOL, "kubeVip": {"timeout": "1m"}}, {}, "has no effect with metallb"),
        ({**POOL, "speaker": "kube-vip", "interfaces": ["a", "b"]}, {}, "one interface"),
        ({**POOL, "speaker": "kube-vip"}, {"bgp": peer(password="a:b")}, "choose a password without them"),
        ({**POOL, "metallb": {"legacy": True}}, {}, "set `version` to match"),
        ({**POOL, "metallb": {"values": {"configInline": {"peers": [1]}}}}, {}, "Slipway writes MetalLB's"),
        (POOL, {"bgp": peer("ToR_1")}, "as in tor-1"),
        (POOL, {"bgp": peer(address="127.0.0.1")}, "use `loadBalancer.mode: loopback`"),
        (POOL, {"bgp": {"peers": peer("a")["peers"] | peer("b")["peers"]}}, "already speaks to 192.0.2.1"),
        (
            {**POOL, "metallb": {"values": {"speaker": {"enabled": True}}}},
            {"calico": {}, "bgp": RACKS},
            "speaker.enabled contradicts `loadBalancer.speaker`",
        ),
        (
            {**POOL, "speaker": "metallb"},
            {"calico": {"bgp": {"announcePods": True}}, "bgp": RACKS},
            "Calico and metallb would both speak",
        ),
    ],
)
def test_one_mistake_gives_one_fault(section, others, words):
    (issue,) = loader.read(own(loadBalancer=section, **others)).errors
    assert words in str(issue)


def test_pools_are_checked_against_an_existing_clusters_networks():
    (issue,) = loader.read(existing(loadBalancer={"addresses": "10.244.0.0/28"})).errors
    assert "overlaps kubeconfig.podCidr" in issue.message


def test_a_password_in_the_legacy_configmap_is_warned_of():
    result = loader.read(own(bgp=peer(password="x"), loadBalancer={**POOL, "metallb": {"version": "0.12.1"}}))
    assert [(issue.path[-1], issue.warning) for issue in result.issues] == [("password", True)]


@pytest.mark.parametrize("name", ["bgp", "calico", "calico-loopback", "load-balancer-layer2", "load-balancer-kube-vip"])
def test_the_examples_have_no_fault(name):
    config = YAML(typ="safe", pure=True).load(pathlib.Path(__file__).parents[2] / "examples" / f"{name}.yaml")["config"]
    assert loader.read({key.removeprefix("slipway:"): value for key, value in config.items()}).issues == []


@pytest.mark.parametrize(
    ("router", "address", "multihop", "others", "warned"),
    [
        ("198.51.100.1", "198.51.100.31", False, {}, True),
        ("192.0.2.129", "192.0.2.131", False, {}, True),
        ("198.51.100.1", "b1.example.test", False, {}, True),
        ("198.18.0.1", "198.51.100.31", True, {"loadBalancer": {**POOL, "speaker": "kube-vip"}}, True),
        ("192.0.2.2", "192.0.2.131", False, {}, False),
        ("198.18.0.1", "192.0.2.131", True, {}, False),
        ("198.51.100.1", "198.51.100.31", False, {"loadBalancer": {**POOL, "mode": "layer2"}}, False),
        ("198.51.100.1", "198.51.100.31", False, {"calico": {}, "loadBalancer": {**POOL, "speaker": "metallb"}}, False),
    ],
)
def test_taking_the_routers_from_routed_racks_is_warned_of(router, address, multihop, others, warned):
    peers = RACKS["peers"] | {"tor-b": RACKS["peers"]["tor-b"] | {"address": router, "multihop": multihop}}
    nodes = NODES | {"b1": NODES["b1"] | {"address": address}}
    result = loader.read(own(**{"nodes": nodes, "bgp": {"peers": peers}, "loadBalancer": POOL, **others}))
    assert result.errors == []
    assert ["tor-a and tor-b seem to be on" in issue.message for issue in result.warnings] == [True] * warned


@pytest.mark.parametrize(
    ("stack", "second", "section", "refused"),
    [
        (own, {}, {}, True),
        (own, {"asn": 65001}, {}, True),
        (existing, {"nodeSelector": {"row": "1"}}, {}, True),
        (own, {"nodeSelector": {"rack": "b"}}, {}, False),
        (existing, {"nodeSelector": {"rack": "b"}}, {}, False),
        (own, {"asn": 65530}, {}, False),
        (own, {}, {"kubeVip": {"allowTransit": True}}, False),
        (own, {}, {"speaker": "metallb"}, False),
    ],
)
def test_kube_vip_passes_no_routers_routes_to_another_unless_asked(stack, second, section, refused):
    peers = {"tor-a": RACKS["peers"]["tor-a"], "tor-b": {"address": "192.0.2.2", "asn": 65531, **second}}
    sections = stack(bgp={"asn": 65001, "peers": peers}, loadBalancer={**POOL, "speaker": "kube-vip", **section})
    errors = loader.read(sections).errors
    assert ["pass the routes of tor-a on to tor-b" in issue.message for issue in errors] == [True] * refused


@pytest.mark.parametrize(
    ("schedulable", "others", "warned"), [(False, {}, True), (True, {}, False), (False, {"calico": {}}, False)]
)
def test_only_metallb_is_silent_and_only_on_unschedulable_control_planes(schedulable, others, warned):
    nodes = NODES | {"cp": NODES["cp"] | {"schedulable": schedulable}}
    bgp = peer(nodeSelector={"kubernetes.io/hostname": "cp"})
    result = loader.read(own(nodes=nodes, bgp=bgp, loadBalancer=POOL, **others))
    assert ["only control planes speak" in issue.message for issue in result.issues] == [True] * warned
