"""Validation across sections: settings that are each valid alone, but wrong together."""

import itertools
import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network

from slipway import features
from slipway.settings import combinations, resolved
from slipway.settings.bgp import validation as bgp_validation
from slipway.settings.cluster import (
    Cluster,
    access_validation,
    add_ons_validation,
    dual_stack_validation,
    local_proxy,
    patches,
    rollout_validation,
)
from slipway.settings.core import limits
from slipway.settings.core.base import Path, ValidationIssue, dotted
from slipway.settings.core.scalars import as_ip, is_dns_name, seconds
from slipway.settings.hosts import validation as hosts_validation
from slipway.settings.passthrough import validation as passthrough_validation
from slipway.settings.pools import validation as pools_validation
from slipway.settings.ssh import Credentials, Ssh
from slipway.settings.stack import Settings

_ROLES: Path = ("nodes", "*", "role")
_POD_CIDR: Path = ("cluster", "podCidr")
_SERVICE_CIDR: Path = ("cluster", "serviceCidr")
_MASK: Path = ("cluster", "nodeCidrMaskSize")
_VIRTUAL_IP: Path = ("cluster", "virtualIp")
_LAB_CIDR: Path = ("lab", "cidr")
_CORE_CHECKS = (
    bgp_validation.validate,
    access_validation.validate,
    dual_stack_validation.validate,
    hosts_validation.validate,
    passthrough_validation.validate,
    pools_validation.validate,
)


def validate(settings: Settings) -> list[ValidationIssue]:
    counted = sum(max((pool.count or 0) - len(pool.exclude), 0) for pool in settings.pools.values())
    if message := limits.too_many_nodes(len(settings.listed_nodes) + counted):
        return [ValidationIssue(("pools" if counted > len(settings.listed_nodes) else "nodes",), message)]
    issues = [issue for check in (combinations.validate, _names, _networks, _addresses) for issue in check(settings)]
    if (cluster := settings.cluster) and not settings.kubeconfig:
        issues += [*_roles(settings, cluster), *_pod_room(settings, cluster), *_logins(settings)]
        issues += [] if settings.cloud else _machines(settings)
        issues += [*_certificates(cluster), *patches.clashes(cluster)]
        kubelets = [each.kubelet for each in (*settings.nodes.values(), *settings.autoscaled_pools.values())]
        issues += add_ons_validation.validate(resolved.with_network(settings, cluster), kubelets)
        issues += rollout_validation.validate(cluster, settings.nodes, autoscales=bool(settings.autoscaled_pools))
    elif settings.icp and not settings.kubeconfig:
        issues += [*_logins(settings), *([] if settings.cloud else _machines(settings))]
    issues += [issue for check in _CORE_CHECKS for issue in check(settings)]
    # It is pointless to check a cloud's section while it is unclear which one makes the machines.
    skipped = features.CLOUDS if combinations.rival_machine_sources(settings) else ()
    for row in features.ALL:
        if row.validator and row not in skipped:
            issues += row.validator(settings)
    return pools_validation.with_pool_paths(settings, issues)


def _names(settings: Settings) -> Iterator[ValidationIssue]:
    for name in settings.listed_nodes:
        # The name also becomes the value of the hostname label, which holds 63 characters.
        if not is_dns_name(name) or len(name) > 63:
            better = re.sub(r"[^a-z0-9]+", "-", name.lower())[:63].strip("-") or "node-1"
            yield ValidationIssue(
                ("nodes", name),
                f"Kubernetes rejects this name; use up to 63 lower-case letters, digits, `-` or `.`, as in {better}",
            )


def _roles(settings: Settings, cluster: Cluster) -> Iterator[ValidationIssue]:
    count = len(settings.control_planes)
    if count == 0:
        yield ValidationIssue(("nodes",), "there is no control plane; give a node `role: control-plane`", (_ROLES,))
    supplied = bool(settings.cloud and settings.cloud.supplies_endpoint(settings))
    yield from local_proxy.validate(cluster, count, has_endpoint=supplied)
    host = (cluster.endpoint or "").partition(":")[0]
    for name in settings.control_planes if count > 1 else []:
        if host in (settings.nodes[name].address, settings.nodes[name].private_address):
            message = f"is the address of {name}, so the API would end with it; remove this, or use a load balancer"
            yield ValidationIssue(("cluster", "endpoint"), message)
    if count and count % 2 == 0:
        message = f"{count} control planes survive no more failures than {count - 1}; use an odd number"
        yield ValidationIssue(("nodes",), message, (_ROLES,), warning=True)
    working = any(node.role == "worker" or node.schedulable for node in settings.nodes.values())
    if count and not working and not settings.autoscaled_pools:
        message = "no node takes workloads; add a worker, or set `schedulable: true` on a control plane"
        yield ValidationIssue(("nodes",), message, (("nodes", "*", "schedulable"),), warning=True)
    if cluster.virtual_router_id and not cluster.virtual_ip:
        message = "has no effect without `virtualIp`; set that, or remove this"
        yield ValidationIssue(("cluster", "virtualRouterId"), message, (_VIRTUAL_IP,))
    port = (cluster.endpoint or "").partition(":")[2]
    if cluster.virtual_ip and port and int(port) != cluster.api_port:
        message = f"a virtual address forwards no ports; drop the port, or set `apiPort: {port}`"
        yield ValidationIssue(("cluster", "endpoint"), message, (("cluster", "apiPort"),))


def _networks(settings: Settings) -> Iterator[ValidationIssue]:
    networks = settings.networks
    if settings.lab:
        networks[_LAB_CIDR] = IPv4Network(settings.lab.cidr)
        if networks[_LAB_CIDR].prefixlen > 28:
            yield ValidationIssue(_LAB_CIDR, "is too small for a lab; use a /28 or a larger network")
    for (first, one), (second, other) in itertools.combinations(networks.items(), 2):
        if one.overlaps(other):
            yield ValidationIssue(second, f"{other} overlaps {dotted(first)} ({one}); move one of them", (first,))
    if settings.cluster and not 12 <= networks[_SERVICE_CIDR].prefixlen <= 28:
        yield ValidationIssue(_SERVICE_CIDR, "kubeadm needs a prefix length from /12 to /28")


def _pod_room(settings: Settings, cluster: Cluster) -> Iterator[ValidationIssue]:
    pods, mask = IPv4Network(cluster.pod_cidr), cluster.node_cidr_mask_size
    room = 2 ** (mask - pods.prefixlen) if mask >= pods.prefixlen else 0
    if room < settings.most_nodes:
        wanted = mask - (settings.most_nodes - 1).bit_length()
        yield ValidationIssue(
            _POD_CIDR,
            f"{pods} is too small: it has room for {room} of the {settings.most_nodes} nodes at a /{mask} each; "
            f"use a /{wanted} or a larger network, or raise `nodeCidrMaskSize`",
            (_MASK,),
        )
    if mask - pods.prefixlen > 16:
        message = f"Kubernetes allows at most 16 bits between {pods} and a node's part; use {pods.prefixlen + 16}"
        yield ValidationIssue(_MASK, message, (_POD_CIDR,))


def _claimed_addresses(settings: Settings) -> Iterator[tuple[Path, IPv4Address]]:
    """Addresses on the nodes' network, each of which must have one holder."""
    for name, node in settings.nodes.items():
        key = "privateAddress" if node.private_address else "address"
        if address := as_ip(node.private_address or node.address):
            yield ("nodes", name, key), address
    if settings.cluster and settings.cluster.virtual_ip:
        yield _VIRTUAL_IP, IPv4Address(settings.cluster.virtual_ip)
    for name, peer in settings.bgp.peers.items():
        if address := as_ip(peer.address):
            yield ("bgp", "peers", name, "address"), address


def _addresses(settings: Settings) -> Iterator[ValidationIssue]:
    holders: dict[IPv4Address, Path] = {}
    networks = settings.networks
    for path, address in _claimed_addresses(settings):
        holder = holders.setdefault(address, path)
        depends_on = tuple((*place[:2], "privateAddress") for place in (path, holder) if place[0] == "nodes")
        # One router may be listed twice, for two sets of nodes. bgp/validation.py checks that the sets differ.
        if holder != path and not holder[0] == path[0] == "bgp":
            yield ValidationIssue(
                path, f"{address} is already {dotted(holder)}; give each its own address", (holder, *depends_on)
            )
        for name, network in networks.items():
            if address in network:
                yield ValidationIssue(
                    path, f"{address} lies inside {dotted(name)} ({network}); move that network", (name,)
                )
        if path[0] == "nodes" and (address.is_loopback or address.is_unspecified or address.is_multicast):
            yield ValidationIssue(
                path, f"other nodes cannot reach {address}; set the node's `privateAddress`", depends_on
            )
        elif settings.lab:
            lab = IPv4Network(settings.lab.cidr)
            if not lab[1] <= address <= lab[-3 % lab.num_addresses] and path[::2] != ("nodes", "address"):
                yield ValidationIssue(
                    path, f"{address} is not a free address of lab.cidr ({lab}); change one", (_LAB_CIDR,)
                )


def _machines(settings: Settings) -> Iterator[ValidationIssue]:
    logins: dict[object, str] = {}
    for name in settings.listed_nodes:
        path, node = ("nodes", name, "address"), settings.nodes[name]
        if settings.lab:
            if node.address:
                yield ValidationIssue(path, "the lab makes this machine; remove its address, or the `lab` section")
        elif not node.address:
            yield ValidationIssue(
                path,
                f"is missing; say how SSH reaches the node, or add {_section_that_makes_machines(settings)}",
                combinations.MACHINE_SOURCES,
            )
        else:
            route = (
                node.address.lower(),
                node.ssh.port or settings.ssh.port,
                node.ssh.bastion or settings.ssh.bastion,
            )
            other = logins.setdefault(route, name)
            reported = not (node.private_address or settings.nodes[other].private_address) and as_ip(node.address)
            if other != name and not reported:
                message = f"{node.address} is already nodes.{other}.address; give each node its own machine"
                yield ValidationIssue(path, message, (("nodes", name, "ssh", "port"), ("nodes", other, "ssh", "port")))


def _section_that_makes_machines(settings: Settings) -> str:
    name = next(row for row in features.CLOUDS if row.icp_builder).section if settings.icp else features.LAB.section
    return f"{'an' if name[0] in 'aeiou' else 'a'} `{name}` section"


def _logins(settings: Settings) -> Iterator[ValidationIssue]:
    sections: dict[Path, Ssh] = {
        ("ssh",): settings.ssh,
        **{("nodes", name, "ssh"): node.ssh for name, node in settings.nodes.items()},
    }
    for path, section in sections.items():
        logins: list[tuple[Path, Credentials | None]] = [
            (path, section),
            ((*path, "bastion"), section.bastion),
        ]
        for where, login in logins:
            if login and login.private_key and login.private_key_file:
                yield ValidationIssue((*where, "privateKeyFile"), "`privateKey` is set too; keep one of them")
        if settings.lab and section.model_dump(exclude_none=True):
            yield ValidationIssue(path, "the lab has its own login to its machines; remove this, or the `lab` section")


def _certificates(cluster: Cluster) -> Iterator[ValidationIssue]:
    certificates = cluster.certificates
    if certificates.validity.removesuffix("m").isdecimal():
        yield ValidationIssue(
            ("cluster", "certificates", "validity"),
            f"the m of {certificates.validity} means minutes, not months; write days, as in 365d, or hours",
        )
    elif seconds(certificates.renew_before) >= seconds(certificates.validity):
        yield ValidationIssue(
            ("cluster", "certificates", "renewBefore"),
            f"must be shorter than `validity` ({certificates.validity}), or every run would renew",
            (("cluster", "certificates", "validity"),),
        )
