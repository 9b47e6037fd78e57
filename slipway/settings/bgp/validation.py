"""Validation of BGP peers."""

import itertools
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network

from slipway.settings.bgp import Peer
from slipway.settings.combinations import POD_NETWORKS
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.core.scalars import as_ip
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.stack import Settings

_LABELS: Path = ("nodes", "*", "labels")


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    peers = settings.bgp.peers
    has_cluster = settings.cluster or settings.kubeconfig
    if peers and has_cluster and settings.network == "none" and load_balancer_resolved.pod_network_speaks(settings):
        where = "with `cluster.network: none`" if settings.cluster else "on this cluster"
        message = f"{where} nothing speaks to them; remove them, or add `calico`, `cilium` or a BGP `loadBalancer`"
        yield ValidationIssue(
            ("bgp", "peers"), message, (*POD_NETWORKS, ("loadBalancer", "mode"), ("loadBalancer", "speaker"))
        )
    if settings.network == "routed" and not load_balancer_resolved.pod_network_speaks(settings):
        yield from _parted_racks(settings)
    speakers: dict[tuple[str, str], str] = {}
    for name, peer in peers.items():
        path = ("bgp", "peers", name)
        selected = [node for node in settings.nodes if peer.selects(node, settings.nodes[node])]
        if not selected and settings.cluster:
            message = "matches no node's `labels`, so this router learns nothing"
            yield ValidationIssue((*path, "nodeSelector"), message, (_LABELS,), warning=True)
        twins = {speakers.setdefault((node, peer.address), name) for node in selected} - {name}
        if settings.kubeconfig:
            # It may have nodes that the stack does not list. Only selectors that disagree on a label keep apart.
            for earlier in list(peers)[: list(peers).index(name)]:
                other = peers[earlier]
                agree = all(other.node_selector.get(key, value) == value for key, value in peer.node_selector.items())
                twins |= {earlier} if agree and other.address == peer.address else set()
        for twin in sorted(twins):
            depends_on = tuple(
                ("bgp", "peers", one, key) for one in (name, twin) for key in ("address", "nodeSelector")
            )
            yield ValidationIssue(
                path, f"a node already speaks to {peer.address} as {twin}; remove one of the two", depends_on
            )


def _parted_racks(settings: Settings) -> Iterator[ValidationIssue]:
    """Warns of nodes on different networks. Once BIRD stops peering with routers, pod routes do not cross."""
    racks = {
        name: ({key for key, node in settings.nodes.items() if peer.selects(key, node)}, _link(settings, peer))
        for name, peer in settings.bgp.peers.items()
        if as_ip(peer.address)
    }
    for (first, (these, one)), (second, (those, other)) in itertools.combinations(racks.items(), 2):
        if these and those and these.isdisjoint(those) and one and other and not one.overlaps(other):
            message = (
                f"{load_balancer_resolved.speaker_of(settings)} takes the sessions with the routers, "
                "which then learn no "
                f"pod routes, and the nodes of {first} and {second} seem to be on different networks; if so, their "
                "pods cannot reach each other, and `pulumi up` refuses it: leave this section out, "
                "or build the cluster with Calico or Cilium"
            )
            depends_on = (*load_balancer_resolved.ROLES, *POD_NETWORKS, _LABELS, ("bgp", "peers", "*", "nodeSelector"))
            yield ValidationIssue(("loadBalancer",), message, depends_on, warning=True)
            return


def _link(settings: Settings, peer: Peer) -> IPv4Network | None:
    """Guesses a router's network, since settings have no netmasks: the smallest that holds it and its nodes.

    For a multihop router, or if no node's address is known, it is at least a /24.
    """
    nodes = [node for name, node in settings.nodes.items() if peer.selects(name, node)]
    known = [int(address) for node in nodes if (address := as_ip(node.private_address or node.address))]
    addresses = known if peer.multihop else [*known, int(IPv4Address(peer.address))]
    if not addresses:
        return None
    host_bits = max((min(addresses) ^ max(addresses)).bit_length(), 8 if peer.multihop or not known else 0)
    return IPv4Network((addresses[0], 32 - host_bits), strict=False)
