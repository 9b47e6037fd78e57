"""BGP peers and address pools, in the form that every BGP speaker takes. They may hold outputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pulumi

from slipway.settings.core.ip_families import is_ipv6
from slipway.settings.load_balancer import LoadBalancer
from slipway.settings.stack import Settings

HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True, kw_only=True)
class AddressPool:
    """A pool of addresses for Services of type LoadBalancer."""

    addresses: Sequence[pulumi.Input[str]]
    """Networks, and ranges as `first-last`. For Calico's `loopback` mode, an output must be a network."""
    auto_assign: bool = True
    """Whether a Service can get an address from this pool without asking for it."""
    avoid_buggy_ips: bool = False
    """Whether addresses that end in .0 or .255 are skipped."""


def address_pools(section: LoadBalancer) -> dict[str, AddressPool]:
    return {
        name: AddressPool(addresses=pool.addresses, auto_assign=pool.auto_assign, avoid_buggy_ips=pool.avoid_buggy_ips)
        for name, pool in section.all_pools.items()
    }


@dataclass(frozen=True, kw_only=True)
class BgpPeer:
    """A router that nodes peer with."""

    address: pulumi.Input[str]
    """The router's IP address."""
    asn: pulumi.Input[int]
    """The router's AS number."""
    password: pulumi.Input[str] | None = None
    """The TCP MD5 password of the session."""
    multihop: pulumi.Input[bool] = False
    """Whether the router is more than one hop away."""
    node_selector: Mapping[str, str] = field(default_factory=dict)
    """The labels of the nodes that peer with it. By default all nodes do."""
    source_address: pulumi.Input[str] | None = None
    """The local address of the session, for a peer of one node. Calico ignores it and uses the node's address."""
    gateway: pulumi.Input[str] | None = None
    """The next hop to a multihop router. Calico's nodes get the route. For other speakers, the host must have it."""


@dataclass(frozen=True, kw_only=True)
class Session:
    """A peer with one local AS number, for the nodes that have all of `labels` and are not `excluded`."""

    name: str
    peer: BgpPeer
    local_asn: pulumi.Input[int]
    labels: Mapping[str, str]
    excluded: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Peering:
    """The BGP routers of a cluster, and the nodes that peer with each.

    A peer's name has no dot, so the object name `peer.node` is unique.
    """

    asn: pulumi.Input[int] = 65000
    """The AS number of the nodes."""
    peers: Mapping[str, BgpPeer] = field(default_factory=dict)
    """The routers by name. Each peers with every node that its selector matches."""
    node_peers: Mapping[str, Mapping[str, BgpPeer]] = field(default_factory=dict)
    """The routers of single nodes, by the node's name and then by the peer's name."""
    node_asns: Mapping[str, pulumi.Input[int]] = field(default_factory=dict)
    """The AS number of each node that does not use `asn`."""
    node_labels: Mapping[str, Mapping[str, str]] | None = None
    """The labels of every node, by its name. It is None if not all nodes are known."""
    unnamed_nodes: Sequence[Mapping[str, str]] = ()
    """The labels of further nodes whose names are not known, such as autoscaled ones."""

    @classmethod
    def of(cls, settings: Settings) -> "Peering":
        bgp, nodes = settings.bgp, dict(sorted(settings.nodes.items()))
        peers = {
            name: BgpPeer(
                address=peer.address,
                asn=peer.asn,
                password=pulumi.Output.secret(peer.password.get_secret_value()) if peer.password else None,
                multihop=peer.multihop,
                node_selector=peer.node_selector,
            )
            for name, peer in sorted(bgp.peers.items())
        }
        return cls(
            asn=bgp.asn,
            peers=peers,
            node_asns={name: node.asn for name, node in nodes.items() if node.asn and node.asn != bgp.asn},
            node_labels={name: node.labels for name, node in nodes.items()} if settings.cluster else None,
        )

    @property
    def has_ipv6(self) -> bool:
        """Whether any peer has an IPv6 address. This decides which objects exist, so an output counts as IPv4."""
        peers = (peer for group in (self.peers, *self.node_peers.values()) for peer in group.values())
        return any(isinstance(peer.address, str) and is_ipv6(peer.address) for peer in peers)

    def selected(self, peer: BgpPeer) -> list[str]:
        """Returns the nodes that a peer's selector matches, among those whose labels are known."""
        known = (self.node_labels or {}).items()
        return [node for node, labels in known if peer.node_selector.items() <= {HOSTNAME: node, **labels}.items()]

    def per_node(self, names: Sequence[str]) -> "Peering":
        """The same sessions, with the peers of these names listed for each node that they select."""
        node_peers = {node: dict(peers) for node, peers in self.node_peers.items()}
        for name in names:
            for node in self.selected(self.peers[name]):
                node_peers.setdefault(node, {})[name] = replace(self.peers[name], node_selector={})
        shared = {name: peer for name, peer in self.peers.items() if name not in names}
        return replace(self, peers=shared, node_peers=node_peers)

    def sessions(self) -> Iterator[Session]:
        """Yields the sessions for a speaker that configures the local AS number on each peer.

        Editing a peer's selector restarts its sessions. So where the nodes are known, none is ever named in a
        selector that others share. Adding or removing one then disturbs no other, unless it is a peer's first or
        last node with an AS number of its own: that splits the peer into one for each node, or joins them again.
        """
        mixed = [name for name, peer in self.peers.items() if self.node_asns.keys() & self.selected(peer)]
        split = self.per_node(mixed)
        special = sorted(self.node_asns) if self.node_labels is None else []
        for name, peer in split.peers.items():
            only = peer.node_selector.get(HOSTNAME)
            excluded = [node for node in special if only in (None, node)]
            if only not in excluded:
                yield Session(name=name, peer=peer, local_asn=self.asn, labels=peer.node_selector, excluded=excluded)
            yield from (self._session_of(node, name, peer) for node in excluded)
        for node, peers in split.node_peers.items():
            yield from (self._session_of(node, name, peer) for name, peer in peers.items())

    def _session_of(self, node: str, name: str, peer: BgpPeer) -> Session:
        labels = {**peer.node_selector, HOSTNAME: node}
        return Session(name=f"{name}.{node}", peer=peer, local_asn=self.node_asns.get(node, self.asn), labels=labels)


@dataclass(frozen=True, kw_only=True)
class BgpTopology:
    """A stack's routers and addresses, from its settings or from its cloud."""

    peering: Peering
    pools: Mapping[str, AddressPool]
    annotations: str | None = None
    """The prefix of the Node annotations of a cloud controller that allocates addresses and configures BGP."""
    annotated: Mapping[str, str] | None = None
    """The labels of the Nodes that have such annotations. With it, other Nodes may have a `peering`."""

    @classmethod
    def of(cls, settings: Settings) -> "BgpTopology":
        pools = address_pools(settings.load_balancer) if settings.load_balancer else {}
        return cls(peering=Peering.of(settings), pools=pools)
