"""Which packets must pass between which hosts, and what it means when some do not arrive."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network

from slipway.host import firewall_rules, ports
from slipway.host.facts import HostFacts
from slipway.host.packets import Packet
from slipway.provider.kubeadm.decide.preflight.problems import Problem, is_waived
from slipway.provider.words import some
from slipway.settings.cluster import Cluster

_POD_ADDRESSES = ports.Port("udp", purpose="the routed network")
_CALICO_TUNNELS = (("udp", 4789), ("ipip", 0))
_OTHER_NETWORKS = (
    "The routed network cannot work here, and a cluster keeps its pod network for life. "
    "Add a `calico` section with `encapsulation: VXLAN` or a `cilium` section, which work on any network, "
    "or list the routers between the nodes in bgp.peers."
)


@dataclass(frozen=True)
class Peer:
    """A host that takes part in the network test."""

    name: str
    role: str
    address: str
    facts: HostFacts
    has_routers: bool = False
    """It gets pod routes by BGP."""


@dataclass(frozen=True)
class Probe:
    """One test packet from one host to another."""

    sender: str
    receiver: str
    port: ports.Port
    next_hop: str
    packet: Packet
    place: str
    """Where it must arrive: on the `link`, or in the `host`, behind its firewall."""


def pairs(peers: Sequence[Peer]) -> list[tuple[Peer, Peer]]:
    """Returns the pairs to test: every node with every control plane, and each worker with the next.

    The number of pairs therefore grows only linearly with the number of workers.
    """
    leaders = [peer for peer in peers if peer.role == "control-plane"]
    workers = [peer for peer in peers if peer.role != "control-plane"]
    with_leaders = [
        (leader, other) for index, leader in enumerate(leaders) for other in [*leaders[index + 1 :], *workers]
    ]
    return with_leaders + list(itertools.pairwise(workers))


def probes(
    settings: Cluster, between: Sequence[tuple[Peer, Peer]], mark: int, unopened: Collection[str]
) -> list[Probe]:
    """Returns the probes for these pairs.

    Slipway has yet to open the firewalls of the `unopened` hosts, so their packets only have to reach the interface.
    """
    planned = []
    for index, pair in enumerate(between):
        for sender, receiver in (pair, pair[::-1]):
            for port in _needed(settings, sender, receiver):
                # With no port to tell them apart, a firewall would take one way's packets for replies to the other's.
                if sender is pair[1] and not (port.number or port.group):
                    continue
                # On a node, Calico drops its tunnels' packets from any host that is not yet a node.
                is_guarded = receiver.facts.has_credentials and (port.protocol, port.number) in _CALICO_TUNNELS
                place = "link" if is_guarded or receiver.name in unopened else "host"
                target = port.group or receiver.address
                packet = Packet(port.protocol, sender.address, target, port.number, mark, 1 if port.group else 64)
                planned.append(Probe(sender.name, receiver.name, port, target, packet, place))
                if port.group == ports.RIP_GROUP:
                    # It has pods' addresses at both ends, as clouds forbid, and is never forwarded.
                    pods = IPv4Network(settings.pod_cidr)
                    packet = Packet("udp", str(pods[-2]), str(pods[-3]), 1024 + index, mark, ttl=1)
                    planned.append(Probe(sender.name, receiver.name, _POD_ADDRESSES, receiver.address, packet, "link"))
    return planned


def _needed(settings: Cluster, sender: Peer, receiver: Peer) -> Iterator[ports.Port]:
    for port in ports.accepted_by(receiver.role, settings):
        if port.optional or (port.from_control_planes and sender.role != "control-plane"):
            continue
        if port.group != ports.RIP_GROUP or not (sender.has_routers and receiver.has_routers):
            yield port


def problems(settings: Cluster, peers: Mapping[str, Peer], lost: Mapping[Probe, bool]) -> Iterator[Problem]:
    """Yields the problems that explain the lost probes.

    `lost` tells, for each probe that did not arrive, whether it got as far as the receiver's link.
    """
    if is_waived(settings, "Reachability"):
        return
    alike: defaultdict[tuple[str, str], list[Probe]] = defaultdict(list)
    # Where nothing arrives, the choice of a pod network is not the cause.
    apart = {(each.sender, each.receiver) for each in lost if each.port.number == ports.KUBELET and not lost[each]}
    for probe, reached_link in lost.items():
        kind = "network" if not reached_link else "firewall"
        if (
            (probe.sender, probe.receiver) not in apart
            and not reached_link
            and (probe.port is _POD_ADDRESSES or probe.port.group)
        ):
            kind = "vrrp" if probe.port.group == ports.VRRP_GROUP else "routed"
        alike[probe.receiver, kind].append(probe)
    for (name, kind), group in alike.items():
        peer = peers[name]
        senders = tuple(sorted({probe.sender for probe in group}))
        names = some(senders)
        what = ", ".join(dict.fromkeys(_described(probe.port) for probe in group))
        if kind == "firewall":
            addresses = [other.address for other in peers.values() if other is not peer]
            cause = f"{peer.facts.firewall or 'its packet filter'} drops {what} from {names}"
            yield Problem(name, "firewall", cause, opening(settings, peer, addresses), senders=senders)
        else:
            remedy = {
                "routed": _OTHER_NETWORKS,
                "vrrp": "Remove cluster.virtualIp, so that each node gets a local proxy. Or put a load balancer in "
                "front of the control planes, and use cluster.endpoint in place of cluster.virtualIp.",
                "network": "Allow the missing traffic in the security groups or firewalls between the nodes, "
                "and check each node's `privateAddress`.",
            }[kind]
            yield Problem(name, "network", f"the network does not deliver {what} from {names}", remedy, senders=senders)


def opening(settings: Cluster, peer: Peer, others: Sequence[str]) -> str:
    """How to open a host's firewall to the nodes at the `others` addresses."""
    if not peer.facts.firewall:
        return "Allow that traffic in the host's own rules; `nft list ruleset` and `iptables-save` show them."
    sources = firewall_rules.node_networks(settings, peer.facts, peer.address)
    outside = firewall_rules.outside(sources, others)
    if not settings.firewall.manage:
        return firewall_rules.remedy(peer.facts, peer.role, settings, [*sources, *outside])
    if outside:
        return f"Add the networks of the other nodes, such as that of {outside[0]}, to cluster.firewall.nodeNetworks."
    return (
        "Run `pulumi up --refresh`, which adds Slipway's rules. "
        f"If they are there, a rule of the host's own in {peer.facts.firewall} comes before them."
    )


def _described(port: ports.Port) -> str:
    return "packets with pods' addresses" if port is _POD_ADDRESSES else str(port)
