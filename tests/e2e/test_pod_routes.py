"""The real BIRD with the routed network's configuration, in network namespaces on one bridge."""

from types import SimpleNamespace

import pytest

from slipway.contract.kubeadm import Routing
from slipway.host import files as host_files
from slipway.host.facts import Interface
from slipway.lab.core import system
from slipway.lab.core.network import Lab
from slipway.lab.core.router import Router
from slipway.settings.bgp import Peer
from slipway.settings.cluster import Cluster
from tests.support.project import eventually

NETWORKS = {"podCidr": "10.244.0.0/16,fd00:10:244::/56", "serviceCidr": "10.96.0.0/16,fd00:10:96::/112"}
SETTINGS = Cluster.model_validate({"version": "1.34.3", "network": "routed", **NETWORKS})
TOR = Peer(address="10.250.0.100", asn=65530)


class Node:
    def __init__(self, lab, number):
        self.number, self.bird = number, Router(lab, f"10.250.0.{number}")
        self.pods = f"fd00:10:244:{number}::/64"
        lab.plug(holder := f"net.{self.bird.address}", self.bird.address)
        lab.add_ipv6(holder, f"fd00:250::{number}")

    def run(self, *protocols, pods=None, bgp=None, edit=str):
        addresses = {"private_address": self.bird.address, "private_address_ipv6": f"fd00:250::{self.number}"}
        spec = SimpleNamespace(settings=SETTINGS, bgp=bgp, cluster_id="ours", **addresses)
        arguments = (
            f"10.244.{self.number}.0/24",
            Interface("eth0", 1500),
            "/etc/bird/bird.conf",
            pods or self.pods,
            protocols,
        )
        self.bird.run(edit(host_files.routed_network(spec, *arguments)[1].files[0].content), self.bird.enter())

    def learnt(self, family="-6"):
        lines = system.run(*self.bird.enter(), "ip", family, "route", "show", "proto", "bird").splitlines()
        return {line.split()[0] for line in lines if " via " in line}

    def best(self, protocol):
        return self.bird.ask(f"show route primary protocol {protocol}")


@pytest.fixture
def lab():
    made = Lab.create("10.250.0.0/24", print)
    yield made
    made.destroy()


def test_nodes_move_from_ripng_to_babel_without_a_gap_and_then_heed_no_outsider(lab):
    one, two, third, outsider = (Node(lab, number) for number in (1, 2, 3, 9))

    def connected():
        return two.pods in one.learnt() and one.pods in two.learnt()

    for node in (one, two):
        node.run("ripng")
    eventually(connected, 30, 0.1)
    watch = lab.unit("watch")
    watch.start(*one.bird.enter(), "stdbuf", "-oL", "ip", "-6", "monitor", "route")
    for node in (one, two):
        node.run("babel", "ripng")
    eventually(lambda: two.pods in one.best("babel_ipv6") and one.pods in two.best("babel_ipv6"), 30, 0.1)
    for node in (one, two):
        assert "[neighbours_ipv6 " not in node.best("neighbours_ipv6")
        node.run("babel")

    # It has overheard RIPng's tag, but lacks the key. A node that starts after it shows that it had time to be heard.
    outsider.run("babel", "ripng", edit=lambda text: text.replace('password "', 'password "x'))
    third.run("babel")
    eventually(lambda: third.pods in one.learnt() & two.learnt(), 30, 0.1)
    assert (one.learnt(), two.learnt()) == ({two.pods, third.pods}, {one.pods, third.pods})
    assert outsider.learnt() == set()
    assert third.pods in watch.log.read_text()
    assert "Deleted" not in watch.log.read_text()


def test_a_node_takes_only_other_nodes_pod_routes_from_a_router(lab):
    router, node = Router(lab, TOR.address), Node(lab, 1)
    router.start(TOR, False, print)
    config = lab.folder.joinpath(f"router.{TOR.address}.conf").read_text()
    offered = ["0.0.0.0/0", "198.51.100.0/24", "10.96.0.0/16", "10.244.1.0/24", "10.244.7.0/24"]
    routes = "".join(f"route {network} blackhole; " for network in offered)
    router.run(f"{config}protocol static {{ ipv4; {routes}}}", router.enter())
    node.run("babel", bgp=Routing(asn=65001, peers={"tor": TOR}))
    eventually(lambda: node.learnt("-4"), 30, 0.1)
    assert node.learnt("-4") == {"10.244.7.0/24"}
