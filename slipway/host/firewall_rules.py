"""The rules that a stack needs in firewalld or ufw. The same commands are shown to people and run by Slipway."""

import shlex
from collections.abc import Iterable, Sequence
from ipaddress import ip_address, ip_network

from slipway.host import ports
from slipway.host.facts import HostFacts
from slipway.host.packets import PROTOCOLS
from slipway.settings.cluster import Cluster
from slipway.settings.core.ip_families import is_ipv6

Command = list[str]
_LINK_LOCAL, _BABEL_PORT, _RIPNG_PORT = "fe80::/10", 6696, 521
_POD_ZONE = "slipway-pods"


def node_networks(settings: Cluster, facts: HostFacts, address: str) -> list[str]:
    """Returns the networks from which a host accepts other nodes' traffic."""
    own = facts.networks.get(facts.interfaces[address].name, ()) if address in facts.interfaces else ()
    subnets = [
        each.network for each in own if str(each.ip) == address or (each.version == 6 and settings.pod_cidr_ipv6)
    ]
    shared = [str(subnet) for subnet in subnets if subnet.num_addresses > 1]
    return list(dict.fromkeys([*shared, *settings.firewall.node_networks]))


def outside(networks: Sequence[str], addresses: Iterable[str]) -> list[str]:
    parsed = [ip_network(network) for network in networks]
    return sorted({each for each in addresses if not any(ip_address(each) in network for network in parsed)})


def admits_pods(settings: Cluster, facts: HostFacts) -> bool:
    """Whether the firewall's rules mention the pod network. The network check later tests whether traffic passes."""
    named = [ip_network(network, strict=False) for network in facts.firewall_networks]
    return all(
        any(
            other.version == pods.version and other.prefixlen <= pods.prefixlen and other.overlaps(pods)
            for other in named
        )
        for pods in map(ip_network, _pod_networks(settings))
    )


def commands(firewall: str, role: str, settings: Cluster, sources: Sequence[str]) -> list[Command]:
    """Returns the firewall commands that open the ports which a node needs.

    `sources` are the addresses and networks of other nodes.
    """
    accepted = ports.accepted_by(role, settings)
    private = [(source, port) for port in accepted if not port.public for source in sources if _fits(source, port)]
    if settings.network == "routed" and settings.pod_cidr_ipv6:
        private += [(_LINK_LOCAL, ports.Port("udp", number)) for number in (_BABEL_PORT, _RIPNG_PORT)]
    public = [port for port in accepted if port.public]
    return (_ufw if firewall == "ufw" else _firewalld)(public, private, _pod_networks(settings))


def preparation(settings: Cluster, facts: HostFacts) -> list[Command]:
    """Returns the commands that take the pod networks out of other firewalld zones.

    A network can be the source of only one zone, and many guides put the pod network in `trusted`.
    """
    zones = {network: facts.firewall_zones.get(network, _POD_ZONE) for network in _pod_networks(settings)}
    return [
        ["firewall-cmd", "--permanent", f"--zone={zone}", f"--remove-source={network}"]
        for network, zone in zones.items()
        if zone != _POD_ZONE
    ]


def remedy(facts: HostFacts, role: str, settings: Cluster, sources: Sequence[str]) -> str:
    lines = map(shlex.join, [*preparation(settings, facts), *commands(facts.firewall, role, settings, sources)])
    intro = f"Set cluster.firewall.manage to true, or run this as root on each {role} host with {facts.firewall}:"
    # Where they have run before, the zone and the policies exist.
    again = _POD_ZONE in facts.firewall_zones.values()
    return "\n  ".join([intro, *(line for line in lines if not (again and " --new-" in line))])


def _pod_networks(settings: Cluster) -> list[str]:
    return [cidr for cidr in (settings.pod_cidr, settings.pod_cidr_ipv6) if cidr]


def _fits(source: str, port: ports.Port) -> bool:
    return not (is_ipv6(source) and (port.group or port.protocol == "ipip"))


def _ufw(public: list[ports.Port], private: list[tuple[str, ports.Port]], pods: list[str]) -> list[Command]:
    """Returns the commands for ufw.

    Each rule is worded as `ufw show added` prints it, so that one which the host has already is recognised.
    """
    rules = [f"allow {port.number}/{port.protocol}" for port in public]
    for source, port in private:
        source = source.removesuffix("/128" if is_ipv6(source) else "/32")
        if port.number:
            rules.append(f"allow from {source} to any port {port.number} proto {port.protocol}")
        else:  # ufw has no name for IP-in-IP, and before 0.36.2 none for VRRP
            rest = {"vrrp": f" to {port.group}", "esp": " proto esp", "ipip": ""}[port.protocol]
            rules.append(f"allow from {source}{rest}")
    for network in pods:
        rules += [f"allow from {network}", f"route allow from {network}", f"route allow to {network}"]
    return [["ufw", *rule.split()] for rule in dict.fromkeys(rules)]


def _firewalld(public: list[ports.Port], private: list[tuple[str, ports.Port]], pods: list[str]) -> list[Command]:
    """Returns the commands for firewalld.

    Pods get a zone of their own. Policies come before every zone, so the host's zones stay as they are.
    """

    def rule(port: ports.Port, source: str = "") -> str:
        origin = f"family={'ipv6' if is_ipv6(source) else 'ipv4'} source address={source} " if source else ""
        if port.number:
            return f"--add-rich-rule=rule {origin}port port={port.number} protocol={port.protocol} accept"
        return f"--add-rich-rule=rule {origin}protocol value={PROTOCOLS[port.protocol]} accept"

    to_host = list(dict.fromkeys([*map(rule, public), *(rule(port, source) for source, port in private)]))
    permanent = ["firewall-cmd", "--permanent"]
    command_lines = [
        [*permanent, f"--new-zone={_POD_ZONE}"],
        [*permanent, f"--zone={_POD_ZONE}", "--set-target=ACCEPT"],
    ]
    command_lines.append([*permanent, f"--zone={_POD_ZONE}", *(f"--add-source={network}" for network in pods)])
    # A policy from ANY to ANY would be shorter, but firewalld 2 skips it for interfaces that are in no zone.
    for name, egress, rules in (
        ("slipway-input", "HOST", to_host),
        ("slipway-forward", _POD_ZONE, ["--set-target=ACCEPT"]),
    ):
        command_lines.append([*permanent, f"--new-policy={name}"])
        for options in (["--add-ingress-zone=ANY"], [f"--add-egress-zone={egress}"], rules):
            command_lines.append([*permanent, f"--policy={name}", *options])
    return [*command_lines, ["firewall-cmd", "--reload"]]
