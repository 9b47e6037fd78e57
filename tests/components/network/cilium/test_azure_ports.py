"""Azure's security groups let Cilium's agents reach each other, on the ports that Cilium's documentation lists."""

from ipaddress import ip_network

import pytest

from tests.support import azure_mocks

TRAFFIC = [("Udp", 8472), ("Udp", 6081), ("Tcp", 4240), ("Tcp", 4244), ("Udp", 51871), ("Esp", 0), ("Icmp", 0)]


def listed(rule, key, plural):
    return rule.get(key + plural) or [rule[key]]


def has_port(rule, port):
    ends = (each.replace("*", "0-65535").split("-") for each in listed(rule, "destinationPortRange", "s"))
    return any(int(each[0]) <= port <= int(each[-1]) for each in ends)


def holds(prefixes, subnet):
    networks = [ip_network(each) for each in prefixes if isinstance(each, str) and each[0].isdigit()]
    return "*" in prefixes or "VirtualNetwork" in prefixes or any(map(ip_network(subnet).subnet_of, networks))


@pytest.mark.filterwarnings("ignore:This resource is deprecated")
def test_no_rule_drops_ciliums_traffic_between_the_nodes():
    nodes = {"cp-1": {"role": "control-plane"}, "w-1": {}}
    graph = azure_mocks.build(nodes=nodes, calico=None, cilium={"encryption": "wireguard"})
    rules = sorted(graph.of("SecurityRule").values(), key=lambda rule: rule["priority"])
    subnets = [subnet["addressPrefix"] for subnet in graph.of("Subnet").values()]
    groups = {rule["networkSecurityGroupName"] for rule in rules}
    assert groups
    assert subnets
    for group, source, (protocol, port) in ((g, s, t) for g in groups for s in subnets for t in TRAFFIC):
        matching = [
            rule["access"]
            for rule in rules
            if rule["networkSecurityGroupName"] == group
            and rule["protocol"] in (protocol, "*")
            and has_port(rule, port)
            and holds(listed(rule, "sourceAddressPrefix", "es"), source)
        ]
        # Azure's own last rules admit the whole virtual network.
        assert [*matching, "Allow"][0] == "Allow", (group, source, protocol, port)
