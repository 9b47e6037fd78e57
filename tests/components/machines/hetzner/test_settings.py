"""The `hetzner` section: its defaults, and what it refuses."""

import pytest

from slipway.settings.hetzner import servers
from tests.components.machines.hetzner.stacks import POOLS, TOKEN, settings

pytestmark = pytest.mark.unit
CP = {"cp": POOLS["cp"]}


def errors(hetzner=None, **sections):
    return [str(issue) for issue in settings(hetzner, **sections).issues if not issue.warning]


def groups(**sections):
    return {name: shape.placement_group for name, shape in servers.nodes(settings(**sections).require()).items()}


def test_a_token_a_location_a_size_and_the_networks_are_enough_for_three_control_planes():
    result = settings()
    assert result.issues == []
    assert result.settings.summary.endswith("3 control planes and 2 workers at Hetzner in fsn1, with Calico")


def test_pasted_values_equal_clean_ones():
    typed = {"token": f" {TOKEN}\n", "location": ["FSN1 ", "fsn1"], "size": "CX23", "image": "Ubuntu-24.04"}
    typed["allowedNetworks"] = ["203.0.113.0/24", "203.0.113.7"]
    assert settings(typed).require().hetzner.model_dump() == settings().require().hetzner.model_dump()


def test_pitfall_5_there_is_no_default_server_type():
    (error,) = errors({"size": None}, pools=POOLS | {"cp": {**POOLS["cp"], "size": "cx33"}})
    assert error.startswith("pools.web.size: is missing, and there is no default because Hetzner retires")
    assert servers.bastion(settings(pools={"cp": {**POOLS["cp"], "size": "cax21"}}).require()).size == "cax21"


def test_pitfall_8_the_eleventh_server_starts_another_placement_group_and_a_removal_moves_none():
    full = groups(pools=CP | {"web": {"count": 21}})
    assert [full[f"web-{number}"] for number in (1, 10, 11, 20, 21)] == ["web-1", "web-1", "web-2", "web-2", "web-3"]
    assert {full[f"cp-{number}"] for number in (1, 2, 3)} == {"control-planes"}
    fewer = groups(pools=CP | {"web": {"count": 21, "exclude": ["web-3"]}})
    assert fewer == {name: group for name, group in full.items() if name != "web-3"}


def test_pitfall_8_eleven_names_without_a_number_are_refused_until_one_has_its_own_group():
    nodes = {letter: {} for letter in "abcdefghijk"}
    assert "11 servers would be in the placement group workers" in errors(nodes=nodes)[0]
    assert errors(nodes=nodes | {"a": {"hetzner": {"placementGroup": "spare"}}}) == []
    assert "need 51 placement groups" in errors(pools=CP | {f"p{index}": {"count": 1} for index in range(50)})[0]


@pytest.mark.parametrize(("most", "fits"), [(43, True), (44, False)])
def test_pitfall_9_every_pools_max_counts_against_the_networks_100(most, fits):
    found = errors(pools=POOLS | {"a": {"max": 50}, "b": {"max": most}}, autoscaler={})
    assert ["holds 100 servers and load balancers" in error for error in found] == ([] if fits else [True])


@pytest.mark.parametrize(("most", "chosen"), [(23, "lb11"), (24, "lb21"), (74, "lb31")])
def test_pitfall_9_a_services_balancer_holds_every_worker_that_there_may_be(most, chosen):
    sections = {"pools": POOLS | {"burst": {"max": most}}, "autoscaler": {}}
    assert servers.service_balancer_type(settings(**sections).require()) == chosen
    assert len(errors({"serviceBalancerType": "lb11"}, **sections)) == (chosen != "lb11")


def test_nodes_rotate_through_the_locations_by_their_numbers():
    pools = POOLS | {"web": {"count": 2, "hetzner": {"location": "hel1"}}}
    shapes = servers.nodes(settings({"location": ["fsn1", "nbg1", "hel1"]}, pools=pools).require())
    assert [shape.location for shape in shapes.values()] == ["fsn1", "nbg1", "hel1", "hel1", "hel1"]


def test_another_pod_network_takes_calicos_place():
    assert settings(cilium={}).require().calico is None
    assert settings(cluster={"version": "1.34.3", "network": "none"}).require().network == "none"


def cluster(**more):
    return {"cluster": {"version": "1.34.3", **more}}


@pytest.mark.parametrize(
    ("hetzner", "sections", "expected"),
    [
        ({}, cluster(network="routed"), "cluster.network: Hetzner's network delivers a packet only to the server"),
        ({}, cluster(virtualIp="10.0.0.9"), "cluster.virtualIp: VRRP cannot move an address"),
        ({}, cluster(endpoint="api.example.net"), "cluster.endpoint: on Hetzner a load balancer is the endpoint"),
        (
            {},
            {"bgp": {"peers": {"tor": {"address": "192.0.2.1", "asn": 65001}}}},
            "bgp.peers: Hetzner's network has no",
        ),
        ({}, {"loadBalancer": {"mode": "layer2", "addresses": "192.0.2.8/29"}}, "passes on no ARP"),
        ({}, {"calico": {"encapsulation": "None"}}, "calico.encapsulation: Hetzner's network delivers"),
        ({}, {"cilium": {"values": {"routingMode": "native"}}}, "cilium.values.routingMode: Hetzner's network"),
        ({}, {"calico": {"mtu": 1450}}, "calico.mtu: with VXLAN's header"),
        ({}, {"cilium": {"values": {"MTU": 1500}}}, "cilium.values.MTU: packets of that size vanish"),
        ({}, {"cilium": {"values": {"MTU": 0}}}, "cilium.values.MTU: lets Cilium take the MTU of the public"),
        ({}, cluster(podCidr="10.0.0.0/12"), "overlaps hetzner.networkCidr"),
        ({}, cluster(podCidr="172.16.0.0/12"), "cluster.podCidr: holds 172.31.1.1"),
        ({}, cluster(apiPort=22), "cluster.apiPort: the bastion forwards this port"),
        ({}, {"ssh": {"user": "ops"}}, "ssh.user: on Hetzner, Slipway logs in with a key"),
        ({}, {"nodes": {"a": {"address": "192.0.2.1"}}}, "nodes.a.address: Hetzner makes this machine"),
        ({}, {"nodes": {"bastion": {}}}, "nodes.bastion: is the name of the bastion's server"),
        ({}, {"nodes": {"a" * 40: {}}}, "at most 39 characters"),
        ({}, {"nodes": {"a": {"size": "Standard_D2s_v5"}}}, "nodes.a.size: 'Standard_D2s_v5' is not the name of a"),
        ({}, {"nodes": {"a": {"hetzner": {"location": "ash"}}}}, "ash is in us-east, and the private network cannot"),
        (
            {},
            {"pools": POOLS | {"b": {"max": 2, "hetzner": {"reservedAddress": True}}}, "autoscaler": {}},
            "pools.b.hetzner.reservedAddress: cannot be chosen for servers that the autoscaler makes",
        ),
        ({}, {"cluster": None, "kubeconfig": "admin.conf"}, "hetzner: makes machines for a new kubeadm cluster"),
        ({"token": "half-a-token"}, {}, "hetzner.token: must be the 64 letters and digits"),
        ({"location": "fsn1-dc14"}, {}, "is a data centre, and Hetzner places servers only by location; use fsn1"),
        ({"location": "Falkenstein"}, {}, "is not a location's code; use one of fsn1"),
        ({"location": "waw1"}, {}, "if it is new, set hetzner.networkZone"),
        ({"image": "fedora-42"}, {}, "hetzner.image: Slipway cannot prepare 'fedora-42'"),
        ({"networkCidr": "10.0.0.0/25"}, {}, "hetzner.networkCidr: Hetzner takes a /24 or a larger"),
        ({"networkCidr": "198.18.0.0/16"}, {}, "hetzner.networkCidr: Hetzner takes a /24 or a larger"),
        ({"openPorts": {"90-80": "0.0.0.0/0"}}, {}, "is not a port or a range of ports"),
        ({"openPorts": {443: "0.0.0.0/0"}, "publicAddresses": False}, {}, "hetzner.openPorts: has no effect"),
    ],
)
def test_a_refusal_says_why(hetzner, sections, expected):
    found = errors(hetzner, **sections)
    assert any(expected in error for error in found), found
    assert not any("half-a-token" in error for error in found)


def test_a_new_location_needs_only_its_zone():
    assert settings({"location": "waw1", "networkZone": "eu-east"}).require().hetzner.zone == "eu-east"
