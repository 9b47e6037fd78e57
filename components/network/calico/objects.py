"""Calico's objects: their specs as data, and their declaration."""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Network
from typing import Any

import pulumi

from slipway.components import kubernetes
from slipway.components.network import adoption
from slipway.components.network.peering import BgpPeer
from slipway.maps import lookup
from slipway.settings.calico import Calico, IpPool, PeerOptions
from slipway.settings.core.ip_families import is_ipv6

Spec = dict[str, Any]


def declare(
    prefix: str, calico: Calico, kind: str, name: str, spec: Any, opts: pulumi.ResourceOptions
) -> pulumi.Resource:
    metadata: dict[str, Any] = {"name": name}
    if kind == "BGPPeer" and (theirs := calico.bgp.peer_names.get(name)):
        # Whatever made it still counts as the owner of its fields, and would stop every edit.
        metadata = {"name": theirs, "annotations": {"pulumi.com/patchForce": "true"}}
        opts = adoption.importing(opts, theirs, adoption.OBJECT) if calico.bgp.adopt else opts
    body = {"apiVersion": calico.api, "kind": kind, "metadata": metadata, "spec": spec}
    return kubernetes.declare(f"{prefix}-{name}", body, opts)


def selector(labels: Mapping[str, str]) -> str:
    """Returns a label selector in Calico's syntax. Kubernetes allows no quote in a label, so none is escaped."""
    return " && ".join(f"{key} == '{value}'" for key, value in sorted(labels.items())) or "all()"


def network(calico: Calico, pools: Mapping[str, IpPool]) -> Spec:
    """The part of the Installation's `calicoNetwork` that settings decide."""
    return {
        "ipPools": [
            {
                "name": name,
                "cidr": pool.cidr,
                "blockSize": pool.block_size,
                "encapsulation": calico.encapsulation_of(pool),
                "natOutgoing": "Enabled" if pool.nat_outgoing else "Disabled",
                "nodeSelector": selector(pool.node_selector),
            }
            for name, pool in sorted(pools.items())
        ],
        "nodeAddressAutodetectionV4": _detection(calico, ipv6=False),
        **({"mtu": calico.mtu} if calico.mtu else {}),
    }


def ipv6_detection(calico: Calico, pools: Mapping[str, IpPool], theirs: Mapping[str, Any]) -> Spec | None:
    """Returns the IPv6 address autodetection, or None if the user's values set one.

    The operator takes only one method.
    """
    chosen = lookup(theirs, "installation.calicoNetwork.nodeAddressAutodetectionV6")
    return None if chosen or not any(is_ipv6(pool.cidr) for pool in pools.values()) else _detection(calico, ipv6=True)


def _detection(calico: Calico, *, ipv6: bool) -> Spec:
    """Returns the part of `nodeAddressAutodetection` that applies to one IP family."""
    method = calico.node_address_autodetection.model_dump(exclude_defaults=True)
    method["cidrs"] = [cidr for cidr in method.get("cidrs", []) if is_ipv6(cidr) == ipv6]
    kept = {key: value for key, value in method.items() if value and not (ipv6 and key == "canReach")}
    return kept or {"kubernetes": "NodeInternalIP"}


def peer(
    router: BgpPeer, options: PeerOptions, *, node: str | None, filters: Sequence[str], password: Spec | None
) -> Spec:
    """Returns the spec of a BGPPeer. Calico's sessions are always multihop, so there is no flag for that."""
    spec = {
        "peerIP": router.address,
        "asNumber": router.asn,
        "node": node,
        "nodeSelector": selector(router.node_selector) if router.node_selector and not node else None,
        "sourceAddress": options.source_address,
        "reachableBy": _gateway(router, options),
        "filters": [*options.filters, *filters] or None,
        "password": {"secretKeyRef": password} if password else None,
    }
    return {key: value for key, value in spec.items() if value is not None}


def _gateway(router: BgpPeer, options: PeerOptions) -> pulumi.Input[str | None]:
    """Returns the next hop to a multihop router. That may be known only once the machine exists."""
    if options.reachable_by or router.gateway is None or router.multihop is False:
        return options.reachable_by
    known = pulumi.Output.all(gateway=router.gateway, multihop=router.multihop, address=router.address)
    return known.apply(lambda it: it["gateway"] if it["multihop"] and it["gateway"] != it["address"] else None)


def disabled_pool(cidr: str, *, exported: bool) -> Spec:
    """Returns the spec of a disabled IPPool.

    Calico gives pods no address from a disabled pool. It sends the routes inside an `exported` pool to every peer, and
    those inside another only to peers whose filter accepts them.

    The CRDs behind Calico's API fill no defaults in, so all are here.
    """
    return {
        "cidr": cidr,
        "disabled": True,
        "blockSize": max(26, IPv4Network(cidr).prefixlen),
        "ipipMode": "Never",
        "vxlanMode": "Never",
        "nodeSelector": "all()",
        **({} if exported else {"disableBGPExport": True}),
    }
