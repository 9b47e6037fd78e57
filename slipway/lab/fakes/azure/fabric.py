"""Azure's network as iptables rules for the lab's gateway, through which the machines send everything."""

from collections.abc import Collection, Iterator, Sequence
from ipaddress import IPv4Address, IPv4Network

from slipway.lab.fakes import iptables
from slipway.lab.fakes.azure import topology
from slipway.lab.fakes.azure.networking import PUBLIC
from slipway.lab.fakes.azure.records import Record, Records
from slipway.lab.fakes.azure.topology import Check, Forward, Server
from slipway.maps import lookup

VISITOR = "198.18.255.1"
"""The address with which this computer arrives from the internet."""
PROBER = "168.63.129.16"
METADATA, METADATA_PORT = "169.254.169.254", 8169
_FROM_OUTSIDE = f"-m conntrack --ctorigdst {PUBLIC}"
_FROM_INSIDE = f"-m conntrack ! --ctorigdst {PUBLIC}"
_DEFAULTS: list[Record] = [
    {"access": "Allow", "sourceAddressPrefixes": ["VirtualNetwork", "AzureLoadBalancer"]},
    {"access": "Deny"},
]


def _listed(rule: Record, key: str) -> list[str]:
    return list(rule.get(f"{key}es") or rule.get(f"{key}s") or [rule.get(key, "*")])


def _networks(rule: Record, key: str, own: Sequence[str]) -> list[IPv4Network]:
    tags = {
        "*": ["0.0.0.0/0"],
        "VirtualNetwork": own,
        "AzureLoadBalancer": [PROBER],
        "Internet": [VISITOR, str(PUBLIC)],
    }
    expanded = (tags.get(each, [each] if each[0].isdigit() else []) for each in _listed(rule, key))
    return [IPv4Network(cidr, strict=False) for cidrs in expanded for cidr in cidrs]


def _sources(network: IPv4Network, everyone: Sequence[Server]) -> Iterator[str]:
    """Yields the iptables matches for a source network.

    A machine that calls a public address is seen with its outbound address, which it gets only after these rules.
    """
    yield f"-s {network} {_FROM_INSIDE}"
    for address, seen_as in [(VISITOR, VISITOR), *((server.address, server.outbound) for server in everyone)]:
        if seen_as and IPv4Address(seen_as) in network:
            yield f"-s {address} {_FROM_OUTSIDE}"


def _group(rules: list[Record], server: Server, everyone: Sequence[Server], own: Sequence[str]) -> Iterator[str]:
    inbound = sorted((rule for rule in rules if rule["direction"] == "Inbound"), key=lambda rule: rule["priority"])
    for rule in [*inbound, *_DEFAULTS]:
        if not any(IPv4Address(server.address) in each for each in _networks(rule, "destinationAddressPrefix", own)):
            continue
        protocol, ports = rule.get("protocol", "*").lower(), _listed(rule, "destinationPortRange")
        if "*" in ports:
            services = [f"-p {protocol.replace('*', 'all')}"]
        else:
            protocols = ["tcp", "udp"] if protocol == "*" else [protocol]
            services = [f"-p {each} --dport {port.replace('-', ':')}" for each in protocols for port in ports]
        for network in _networks(rule, "sourceAddressPrefix", own):
            for source in _sources(network, everyone):
                yield from (
                    f"{source} {each} -j {'RETURN' if rule['access'] == 'Allow' else 'DROP'}" for each in services
                )


def _balance(forward: Forward, healthy: Collection[Check]) -> Iterator[str]:
    frontend = f"-d {forward.address} -p {forward.protocol} --dport {forward.port}"
    backends = [address for address, check in forward.backends.items() if check is None or check in healthy]
    # On Azure, some of a backend's calls to an internal balancer come back to it and are lost. Here all are.
    for address in [] if forward.public else backends:
        yield f"-s {address} {frontend} -j DNAT --to-destination {address}:{forward.backend_port}"
    for place, address in enumerate(backends):
        share = f"-m statistic --mode nth --every {len(backends) - place} --packet 0"
        yield f"{frontend} {share} -j DNAT --to-destination {address}:{forward.backend_port}"


def rules(records: Records, healthy: Collection[Check], gateway: str, pod_network: str = "") -> str:
    """Returns the input of iptables-restore.

    `pod_network` is the fake one, whose traffic real Azure would not carry.
    """
    everyone = topology.servers(records)
    own = [cidr for each in records.of("VirtualNetwork") for cidr in lookup(each, "addressSpace.addressPrefixes")]
    front = [rule for forward in topology.forwards(records) for rule in _balance(forward, healthy)]
    front += [f"-d {each.public} -j DNAT --to-destination {each.address}" for each in everyone if each.public]
    metadata = f"-d {METADATA} -p tcp --dport 80 -j DNAT --to-destination {gateway}:{METADATA_PORT}"
    leaving = [
        f"-s {each.address} {_FROM_OUTSIDE} -j SNAT --to-source {each.outbound}" for each in everyone if each.outbound
    ]
    nat = {"front": front, "PREROUTING": [metadata, "-j front"], "OUTPUT": ["-j front"], "POSTROUTING": leaving}

    groups, cut_off = {}, []
    guard = [
        "-m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT",
        *([f"-s {pod_network} -j ACCEPT"] if pod_network else []),
    ]
    for server in everyone:
        guard.append(f"-s {server.address} -d {server.address} {_FROM_INSIDE} -j DROP")
        if not server.outbound:
            guard.append(f"-s {server.address} {_FROM_OUTSIDE} -j DROP")
            # The mirror and the vaults stand for places on the internet.
            cut_off += [f"-s {server.address} -p tcp --dport {port} -j DROP" for port in (80, 443)]
        if not server.groups:  # a Standard public address is closed until a security group opens it
            guard.append(f"-d {server.address} {_FROM_OUTSIDE} -j DROP")
        for number, group in enumerate(server.groups):
            groups[chain := f"to-{server.address}-{number}"] = list(_group(group, server, everyone, own))
            guard.append(f"-d {server.address} -j {chain}")
    guard += [*(f"-d {server.address} -j ACCEPT" for server in everyone), "-j DROP"]
    filters = {**groups, "guard": guard, "INPUT": cut_off, "FORWARD": ["-j guard"], "OUTPUT": ["-o lab0 -j guard"]}
    return iptables.tables(nat=nat, filter=filters)
