from ipaddress import ip_interface
from types import SimpleNamespace

import pytest

from slipway.errors import SlipwayError
from slipway.host import firewall_rules
from slipway.host.facts import HostFacts
from slipway.provider.kubeadm.decide import pod_routes
from slipway.provider.kubeadm.decide.ipv6 import Ipv6Facts
from slipway.provider.kubeadm.decide.preflight import first_join
from slipway.provider.kubeadm.decide.preflight.reachability import Peer
from slipway.provider.kubeadm.resources.node import Node
from slipway.provider.runtime.handler import Operation, Session
from tests.provider.cases import node_spec

DUAL = {"network": "routed", "podCidr": "10.244.0.0/16,fd00:10:244::/56", "serviceCidr": "10.96.0.0/16,fd00:1::/112"}


def settings(*ignored):
    return node_spec(settings={**DUAL, "ignorePreflightErrors": list(ignored)}).settings


@pytest.mark.parametrize(
    ("ignored", "printed", "protocols"),
    [
        ([], "bird 2.0.9", ["babel"]),
        (["all"], "bird 3.1.0", ["babel"]),
        ([], "bird 2.17.1\nripng", ["babel", "ripng"]),
        ([], "bird 2.0.8", ["ripng"]),
        (["routeauthentication"], "bird 2.0.12", ["babel", "ripng"]),
    ],
)
def test_ripng_runs_only_where_it_is_needed_or_asked_for(ignored, printed, protocols):
    assert pod_routes.ipv6_protocols(settings(*ignored), Ipv6Facts.parse(printed)) == protocols


@pytest.mark.parametrize(("stored", "updated"), [(None, True), ("ripng", True), ("babel", False)])
def test_a_node_is_updated_until_its_ipv6_routes_are_authenticated(stored, updated):
    inputs = node_spec(settings=DUAL).model_dump(mode="json")
    state = {"version": inputs["version"], "ipv6Protocol": stored}
    changes = Node().diff(Operation(Session(), None), state, inputs, inputs)
    assert [(change.path, change.replaces) for change in changes] == [(("ipv6Protocol",), False)] * updated


@pytest.mark.parametrize(
    ("release", "ignored", "refused"),
    [("22.04", [], True), ("24.04", [], False), ("22.04", ["RouteAuthentication"], False)],
)
def test_a_new_host_whose_bird_has_no_keys_is_refused(release, ignored, refused):
    peer = Peer("n", "worker", "192.0.2.9", HostFacts(system="ubuntu debian", system_version=release))
    problems = first_join.of_host(SimpleNamespace(name="n", settings=settings(*ignored)), peer)
    assert [(problem.cause, problem.warning) for problem in problems] == [(pod_routes.OLD_BIRD, False)] * refused


def test_a_firewall_admits_babel():
    rule = ["ufw", "allow", "from", "fe80::/10", "to", "any", "port", "6696", "proto", "udp"]
    assert rule in firewall_rules.commands("ufw", "worker", settings(), ["192.0.2.0/24"])


def test_a_node_may_lose_its_routers_only_if_all_others_are_on_its_subnet():
    networks = {"eth0": [ip_interface("10.0.1.5/23")], "eth1": [ip_interface("10.0.2.5/24")]}
    addresses = {"a": "10.0.1.5", "b": "10.0.0.7", "new": "not known yet"}
    pod_routes.check_one_segment("a", HostFacts(networks=networks), addresses)
    with pytest.raises(SlipwayError, match=r"c is outside its subnet 10\.0\.0\.0/23"):
        pod_routes.check_one_segment("a", HostFacts(networks=networks), addresses | {"c": "10.0.2.7"})
