"""Sessions and routes that result from a stack's objects, in a fake of Calico's BGP."""

import os
import signal
import subprocess

import pytest

from slipway.lab.core import units
from slipway.yamlio import load as load_yaml
from tests.support.addressing import NODES, POOL, RACKS, TEMPLATE, build, existing, own
from tests.support.fakes.calico import Calico, Node
from tests.support.project import ROOT

ADDRESS, FOREIGN = "203.0.113.5", ["0.0.0.0/0", "198.51.100.0/24", "172.16.1.0/24"]
ONE_NETWORK = {name: Node(f"{node['address']}/24", node.get("labels", {})) for name, node in NODES.items()}
ROUTED = ONE_NETWORK | {"b1": Node("192.0.3.31/24", {"rack": "b"}), "unlisted": Node("192.0.4.1/24")}
LISTED = {"b1": {"asn": 65002}}


def attached(calico=None, pod_cidr=True, mode="bgp", **bgp):
    calico = {"attach": "manifest", "bgp": bgp, **(calico or {})}
    calico |= {"birdTemplate": str(TEMPLATE)} if mode == "loopback" else {}
    sections = existing(calico=calico, nodes=LISTED, bgp=RACKS, loadBalancer={**POOL, "mode": mode})
    return sections if pod_cidr else sections | {"kubeconfig": "file"}


def installed(encapsulation="VXLANCrossSubnet", **bgp):
    return own(calico={"encapsulation": encapsulation, "bgp": bgp}, bgp=RACKS, loadBalancer=POOL)


STACKS = {
    "vxlan": installed(),
    "ipip": installed("IPIP"),
    "no encapsulation": installed("None", announcePods=True),
    "routers alone": installed("None", announcePods=True, nodeToNodeMesh=False),
    "mesh asked for": installed(nodeToNodeMesh=True),
    "attached": attached(),
    "unknown pods": attached(pod_cidr=False),
    "loopback": attached(mode="loopback"),
    "loopback with pods": attached(mode="loopback", announcePods=True),
    "loopback with unknown pods": attached(pod_cidr=False, mode="loopback"),
}


@pytest.mark.parametrize("name", STACKS)
def test_every_session_comes_up_and_every_route_goes_where_it_should(name):
    graph, bgp = build(STACKS[name]), STACKS[name]["calico"]["bgp"]
    for nodes in (ONE_NETWORK, ROUTED):
        calico = Calico(graph, nodes, local={ADDRESS: {"a1"}}, foreign=FOREIGN)
        assert calico.failed == set()
        assert calico.next_hops(f"{ADDRESS}/32") == {"a1"}
        assert calico.next_hops(POOL["addresses"][0]) == (set() if "loopback" in name else {"a1", "a2", "b1"})
        assert bool(calico.next_hops(calico.blocks["a1"])) is bgp.get("announcePods", False)
        assert not any(calico.learned(node) & set(FOREIGN) for node in nodes)
        pairs = [("a1", "b1"), ("b1", "a2")]
        if bgp.get("nodeToNodeMesh") is not False:
            pairs = [(one, other) for one in nodes for other in nodes if one != other]
        assert all(calico.blocks[one] in calico.learned(other) for one, other in pairs)


@pytest.mark.parametrize("example", ["calico.yaml", "calico-loopback.yaml"])
def test_the_examples_are_right_as_they_stand(example):
    config = load_yaml((ROOT / "examples" / example).read_text())["config"]
    sections = {name.removeprefix("slipway:"): section for name, section in config.items()}
    if "loopback" in example:
        sections["calico"]["birdTemplate"] = str(TEMPLATE)
    listed = enumerate(sections["nodes"].items())
    nodes = {name: Node(f"10.80.{index}.1/24", node.get("labels", {})) for index, (name, node) in listed}
    holder, pods = list(nodes)[-1], sections.get("kubeconfig", {}).get("podCidr", "10.244.0.0/16")
    calico = Calico(build(sections), nodes, local={"203.0.113.8": {holder}}, foreign=FOREIGN, pods=pods)
    assert (calico.failed, calico.next_hops("203.0.113.8/32")) == (set(), {holder})
    assert not any(calico.learned(node) & set(FOREIGN) for node in nodes)


def test_nodes_import_what_is_asked_for_but_never_the_clusters_own_addresses():
    calico = Calico(build(installed(importRoutes="172.16.0.0/12")), ONE_NETWORK, foreign=FOREIGN)
    assert calico.learned("a1") & set(FOREIGN) == {"172.16.1.0/24"}

    graph = build(attached(mode="loopback", importRoutes=["0.0.0.0/0"]))
    calico = Calico(graph, ONE_NETWORK, local={ADDRESS: {"a1"}}, foreign=FOREIGN)
    assert calico.learned("b1") >= set(FOREIGN)
    assert f"{ADDRESS}/32" not in calico.learned("b1")


def test_pod_routes_still_arrive_through_the_routers_if_the_pod_network_is_unknown():
    calico = Calico(build(attached(pod_cidr=False, announcePods=True, nodeToNodeMesh=False)), ONE_NETWORK)
    assert calico.blocks["a1"] in calico.learned("b1")


def test_with_a_number_for_each_node_a_route_takes_one_path():
    nodes = {f"n{index}": {"asn": 65100 + index} for index in range(5)}
    graph = build(attached() | {"nodes": nodes})
    calico = Calico(graph, {name: Node(f"10.0.{index}.1/24") for index, name in enumerate(nodes)})
    assert calico.paths(calico.blocks["n0"], "n4") == {("n0", "n4")}


def test_a_node_with_its_own_number_changes_nothing_for_the_others_and_has_peers_before_it_leaves_the_mesh():
    graph, without = build(attached()), build(attached() | {"nodes": {}})
    assert {key: graph[key].inputs for key in without if "Wait" not in key} == {
        key: each.inputs for key, each in without.items() if "Wait" not in key
    }
    assert graph.follows("NodePatch calico-bgp-b1", "BGPPeer calico-bgp-slipway-mesh.b1")
    assert graph.follows("BGPPeer calico-bgp-slipway-mesh.b1", "BGPFilter calico-bgp-slipway-own-routes")


@pytest.mark.parametrize(
    "sections",
    [
        attached({"version": "v3.25.0"}, mode="loopback", announcePods=True),
        attached(mode="loopback", adopt=True, peerNames={"tor-a": "old"}),
        attached(mode="loopback") | {"bgp": {"asn": 65001}},
    ],
)
def test_metallbs_routes_reach_every_peer_while_the_routers_have_no_filter_that_accepts_them(sections):
    graph = build(sections, image="calico/node:v3.25.0")
    assert [pool.get("disableBGPExport") for pool in graph.specs("IPPool").values()] == [None]


def test_the_filter_accepts_metallbs_routes_before_the_pool_holds_them_back():
    graph = build(attached(mode="loopback", announcePods=True))
    assert graph.follows("IPPool calico-loopback-metallb-default", "BGPPeer calico-bgp-tor-a")


def test_calico_3_26_gets_no_rule_that_it_does_not_know():
    graph = build(attached({"version": "v3.26.4"}))
    assert "source" not in str(graph.specs("BGPFilter"))
    assert graph.of("NodePatch")["b1"]["metadata"]["annotations"] == {"projectcalico.org/ASNumber": "65002"}


def behind_a_gateway(**more):
    sections = attached(peers={"tor-a": {"reachableBy": "192.0.2.254"}}, **more)
    far = {"address": "198.51.100.1", "asn": 65530, "multihop": True, "nodeSelector": {"rack": "a"}}
    nodes = {name: {"labels": node.labels} for name, node in ONE_NETWORK.items()}
    return build(sections | {"nodes": nodes, "bgp": {"asn": 65001, "peers": RACKS["peers"] | {"tor-a": far}}})


@pytest.mark.parametrize("per_node", [False, True])
def test_a_router_behind_a_gateway_is_reached_after_a_reboot(per_node):
    graph = behind_a_gateway(perNode=per_node)
    calico = Calico(graph, ONE_NETWORK)
    assert (calico.failed, calico.next_hops(POOL["addresses"][0])) == (set(), {"a1", "a2", "b1"})
    (spec,) = graph.specs("DaemonSet").values()
    assert spec["template"]["spec"]["containers"][0]["image"] == "calico/node:v3.28.1"


@pytest.mark.host
def test_the_pod_adds_its_own_nodes_routes_and_takes_them_away_when_it_ends(tmp_path):
    (spec,) = behind_a_gateway(perNode=True).specs("DaemonSet").values()
    (container,) = spec["template"]["spec"]["containers"]
    fake_ip, log = tmp_path / "ip", tmp_path / "log"
    fake_ip.write_text(f'#!/bin/sh\necho "$@" >>{log}\nexit "$STATUS"\n')
    fake_ip.chmod(0o755)
    command = [word.replace("$$", "$") for word in container["command"]]
    env = {"PATH": f"{tmp_path}:{os.defpath}", "NODE_NAME": "a2", "ROUTES": container["env"][1]["value"]}

    pod = subprocess.Popen(command, env=env | {"STATUS": "0"}, start_new_session=True)
    units.wait_until(lambda: log.exists() and log.read_text(), 10)
    os.killpg(pod.pid, signal.SIGTERM)
    assert pod.wait(10) == 0
    route = "198.51.100.1 via 192.0.2.254 metric 4096"
    assert log.read_text().splitlines() == [f"route replace {route}", f"route delete {route}"]
    assert subprocess.run(command, env=env | {"STATUS": "2"}, timeout=10, check=False).returncode == 1
