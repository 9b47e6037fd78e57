import dataclasses
import shlex
from ipaddress import ip_interface

import pytest

from slipway.host import firewall_rules, user_data
from slipway.host.facts import HostFacts, HostMarker
from slipway.provider.kubeadm.decide.preflight import first_join, inspection, problems, reachability
from slipway.provider.kubeadm.decide.preflight.reachability import Peer
from slipway.settings import resolved
from slipway.settings.core import loader
from tests.provider.cases import ADDRESS, blank_host, host_spec

SUBNET = {"eth0": [ip_interface(f"{ADDRESS}/24")]}
DUAL_STACK = {"podCidr": ["10.244.0.0/16", "fd00:10:244::/56"], "serviceCidr": ["10.96.0.0/16", "fd00:10:96::/112"]}
UFW = {"firewall": "ufw", "networks": SUBNET}


def link(name, *addresses):
    return {"networks": {name: list(map(ip_interface, addresses))}}


@pytest.mark.parametrize(
    ("settings", "facts", "expected"),
    [
        ({}, {"system": "ubuntu debian", "system_version": "22.04"}, None),
        ({}, {"system": "ubuntu debian", "system_version": "20.04"}, "warning system"),
        ({}, {"system": "rocky rhel centos fedora", "system_version": "10.0"}, None),
        ({}, {"system": "rocky rhel centos fedora", "system_version": "8.10"}, "warning system"),
        ({}, {"system": "linuxmint ubuntu debian", "system_version": "21"}, None),
        ({}, {"controllers": frozenset({"cpu", "cpuset", "pids"})}, "error cgroups"),
        ({}, {"controllers": frozenset({"cpu", "cpuset", "pids", "memory"})}, None),
        ({}, link("eth0", "10.244.3.7/24"), "error addresses"),
        ({}, link("eth1", "10.96.0.20/32"), "error addresses"),
        ({}, link("eth0", "10.0.0.5/8"), "warning addresses"),
        ({}, link("cni0", "10.244.0.1/24"), None),
        ({}, link("kube-ipvs0", "10.96.0.1/32"), None),
        (DUAL_STACK, link("eth0", "fd00:10:244::5/64"), "error addresses"),
        ({}, UFW, "error firewall"),
        ({}, UFW | {"firewall_networks": ("10.244.1.0/24",)}, "error firewall"),
        ({}, UFW | {"firewall_networks": ("10.0.0.0/8",)}, None),
        (DUAL_STACK, UFW | {"firewall_networks": ("10.244.0.0/16",)}, "error firewall"),
        ({"firewall": {"manage": True}}, UFW, None),
        ({"firewall": {"manage": True}}, UFW | link("eth0", f"{ADDRESS}/32"), "error firewall"),
        ({"firewall": {"manage": True, "nodeNetworks": "192.0.2.0/28"}}, UFW | link("eth0", f"{ADDRESS}/32"), None),
    ],
)
def test_a_new_host_is_judged(settings, facts, expected):
    found = first_join.of_host(host_spec(**settings), Peer("n", "worker", ADDRESS, blank_host(**facts)), ["192.0.2.2"])
    assert {f"{'warning' if each.warning else 'error'} {each.check}" for each in found} == {expected} - {None}


def test_only_hosts_that_share_a_machine_id_are_clones():
    found = first_join.cloned({"a": "1", "b": "2", "c": "1", "d": "", "e": ""})
    assert [problem.host for problem in problems.grouped(found)] == ["a, c"]


def test_the_facts_of_a_host_with_odd_addresses_are_read():
    lines = "system=\nsystem_name=\nmachine=\nmemory_kib=1\ncpus=1\ncgroup=\nssh_address=\n"
    facts = HostFacts.parse(lines + "network=ppp0 192.0.2.9", 0)
    assert facts.networks == {"ppp0": [ip_interface("192.0.2.9/32")]}


def opened(role="worker", cluster=None, **sections):
    """The rules of ufw for a stack with these sections."""
    nodes = {"cp": {"role": "control-plane", "address": ADDRESS}}
    settings = loader.read({"cluster": {"version": "1.34.3", **(cluster or {})}, "nodes": nodes, **sections}).require()
    made = firewall_rules.commands("ufw", role, resolved.cluster(settings, settings.cluster), ["192.0.2.0/24"])
    prefix = "ufw allow from 192.0.2.0/24"
    return {shlex.join(each).removeprefix(prefix).replace("to any port", "").strip() for each in made[:-3]}


PEERS = {"peers": {"tor": {"address": "192.0.2.254", "asn": 65530}}}
CILIUM = {"4240 proto tcp", "4244 proto tcp"}


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ({}, {"520 proto udp"}),
        ({"cluster": {"network": "none", "firewall": {"ports": " 8472/UDP"}}}, {"8472 proto udp"}),
        ({"calico": {}}, {"5473 proto tcp", "4789 proto udp"}),
        ({"calico": {}, "bgp": PEERS}, {"5473 proto tcp", "4789 proto udp", "179 proto tcp"}),
        ({"calico": {"encapsulation": "IPIP"}}, {"5473 proto tcp", "179 proto tcp", ""}),
        ({"cilium": {}}, {*CILIUM, "8472 proto udp"}),
        ({"cilium": {"encryption": "ipsec"}}, {*CILIUM, "8472 proto udp", "proto esp"}),
        ({"cilium": {"values": {"tunnelProtocol": "geneve"}}}, {*CILIUM, "6081 proto udp"}),
        ({"cilium": {"values": {"routingMode": "native"}, "encryption": "wireguard"}}, {*CILIUM, "51871 proto udp"}),
        ({"cilium": {"encryption": "wireguard"}}, {*CILIUM, "8472 proto udp", "51871 proto udp"}),
        ({"cilium": {"version": "1.14.19", "values": {"tunnel": "geneve"}}}, {*CILIUM, "6081 proto udp"}),
        (
            {"cilium": {"values": {"routingMode": "native", "egressGateway": {"enabled": True}}}},
            {*CILIUM, "8472 proto udp"},
        ),
        (
            {
                "cilium": {
                    "values": {
                        "routingMode": "native",
                        "tunnelProtocol": "geneve",
                        "loadBalancer": {"dsrDispatch": "geneve"},
                    }
                }
            },
            {*CILIUM, "6081 proto udp"},
        ),
        (
            {"cilium": {"values": {"authentication": {"enabled": True, "mutual": {"spire": {"enabled": True}}}}}},
            {*CILIUM, "8472 proto udp", "4250 proto tcp"},
        ),
        (
            {"cilium": {"values": {"clusterHealthPort": 4340, "hubble": {"listenAddress": ":4344"}}}},
            {*CILIUM, "8472 proto udp", "4340 proto tcp", "4344 proto tcp"},
        ),
        ({"loadBalancer": {"addresses": "192.0.2.128/28"}}, {"520 proto udp", "7946 proto tcp", "7946 proto udp"}),
    ],
)
def test_a_worker_opens_the_ports_of_its_stacks_network(sections, expected):
    assert opened(**sections) == {"10250 proto tcp", *expected}


def test_only_the_api_is_open_to_everyone():
    found = opened("control-plane", {"network": "none", "virtualIp": "192.0.2.5", "apiPort": 7443})
    assert found == {"ufw allow 7443/tcp", "10250 proto tcp", "2379 proto tcp", "2380 proto tcp", "to 224.0.0.18"}


@pytest.mark.parametrize("port", ["8472", "0/tcp", "70000/udp", "80/sctp", "80/tcp; reboot", "udp/53"])
def test_a_port_needs_a_number_and_a_protocol(port):
    read = loader.read({"cluster": {"version": "1.34.3", "firewall": {"ports": [port]}}})
    assert any("as in 8472/udp" in str(fault) for fault in read.errors)


def peers(workers, **changes):
    roles = ["control-plane"] * 3 + ["worker"] * workers
    return [
        Peer(f"n{n}", role, f"10.0.{n // 250}.{n % 250 + 1}", blank_host(), **changes) for n, role in enumerate(roles)
    ]


def test_the_probes_grow_only_as_the_nodes_do_and_each_has_a_key_of_its_own():
    settings = host_spec(network="routed", virtualIp="10.0.9.9").settings
    few, many = (reachability.probes(settings, reachability.pairs(peers(n)), 50000, ()) for n in (50, 500))
    assert len(many) < 10.1 * len(few)
    assert len({(probe.receiver, probe.packet.key) for probe in many}) == len(many)
    assert {probe.receiver for probe in many} == {probe.sender for probe in many} == {each.name for each in peers(500)}


def test_nodes_with_routers_need_no_multicast():
    settings, (one, other, _) = host_spec(network="routed").settings, peers(0, has_routers=True)

    def protocols(*pair):
        return {probe.port.protocol for probe in reachability.probes(settings, [pair], 50000, ())}

    assert protocols(one, other) == {"tcp"}
    assert protocols(one, dataclasses.replace(other, has_routers=False)) == {"tcp", "udp"}


def test_an_autoscaled_machine_opens_its_firewall_only_if_slipway_manages_it():
    def user_data_with(manage):
        settings = host_spec(network="calico", firewall={"manage": manage, "ports": ["4789/udp"]}).settings
        recruit = user_data.NodeBootstrapConfig(
            settings=settings, authority_hash="h", labels={}, taints=[], private_network="10.0.0.0/8"
        )
        return user_data.plain_script(recruit, token="t", endpoint="e")

    assert "ufw allow from 10.0.0.0/8 to any port 4789 proto udp" in user_data_with(True)
    assert "source address=10.0.0.0/8 port port=4789 protocol=udp accept" in user_data_with(True)
    assert "4789" not in user_data_with(False)


ROOMY = "disk=100000 50000 /\ndisk=100000 50000 /\n"


@pytest.mark.parametrize(
    ("settings", "printed", "expected"),
    [
        ({}, ROOMY + "listening=22", []),
        ({}, "disk=10000  900 /\ndisk=10000  900 /", ["error: the disk at / has 900 MiB free, and images need 2048"]),
        ({}, "disk=90000 80000 /big disk\ndisk=9000 1500 /", []),
        ({}, "disk=100000 14000 /big disk\ndisk=9000 1500 /", ["error: the disk at /big disk has less than 15% free"]),
        ({"kubelet": {"config": {"evictionHard": {}}}}, "disk=100000 14000 /", []),
        ({"ignorePreflightErrors": ["disk"]}, "disk=10000 1 /", []),
        ({}, "listening=2379\nlistening=6443", ["error: another program listens on TCP 6443, 2379"]),
        ({"apiPort": 7443, "ignorePreflightErrors": ["Port-2379"]}, "listening=2379\nlistening=6443", []),
        ({"endpoint": "api.test"}, "unresolved=", ["error: it cannot resolve cluster.endpoint (api.test)"]),
        ({"virtualIp": "192.0.2.5"}, "", []),
        ({"virtualIp": "192.0.2.5"}, "virtual_ip_taken=", ["error: a machine already answers"]),
        ({"virtualIp": "192.0.3.5"}, "", ["warning: cluster.virtualIp (192.0.3.5) is on none of its subnets"]),
        ({}, "silent_router=192.0.2.254", ["warning: the router 192.0.2.254 does not answer"]),
    ],
)
def test_what_depends_on_the_settings_is_judged(settings, printed, expected):
    spec = host_spec(role="control-plane", **settings)
    found = inspection.problems(spec, blank_host(networks=SUBNET), printed, is_customised=False)
    assert len(found) == len(expected)
    for each, start in zip(found, expected, strict=True):
        assert f"{'warning' if each.warning else 'error'}: {each.cause}".startswith(start)


def test_the_disk_for_images_is_that_of_the_data_folder_and_a_nodes_own_ports_are_no_problem():
    spec, node = host_spec(containerd={"dataDir": "/data/images"}), blank_host(marker=HostMarker(phase="joining"))
    assert inspection.values(spec, blank_host(), [], is_new_cluster=True)["folders"][0] == "/data/images"
    assert inspection.problems(spec, node, "listening=10250", is_customised=False) == []


def test_a_host_that_nothing_reaches_gets_no_advice_about_the_pod_network():
    settings, (one, other, _) = host_spec(network="routed").settings, peers(0)
    lost = dict.fromkeys(reachability.probes(settings, [(one, other)], 50000, ()), False)
    found = list(reachability.problems(settings, {one.name: one, other.name: other}, lost))
    assert [("privateAddress" in each.remedy, "calico" in each.remedy) for each in found] == [(True, False)] * 2
