"""Validation of the `loadBalancer` section against the others."""

import itertools
from collections.abc import Iterator
from ipaddress import ip_address

from slipway import features
from slipway.maps import lookup
from slipway.settings.cluster import dual_stack_validation
from slipway.settings.core.base import Path, ValidationIssue, dotted
from slipway.settings.core.ip_families import is_ipv6
from slipway.settings.core.scalars import as_ip
from slipway.settings.helm import values as helm_values
from slipway.settings.load_balancer import LOOPBACK_ASN, LoadBalancer, object_name, release_of
from slipway.settings.load_balancer.addresses import bounds, overlap
from slipway.settings.load_balancer.resolved import ROLES, mode_of, needs_frr, speaker_of
from slipway.settings.stack import Settings

_PATH: Path = ("loadBalancer",)
_MODE: Path = ("loadBalancer", "mode")
_SPEAKER: Path = ("loadBalancer", "speaker")
_METALLB: Path = ("loadBalancer", "metallb")


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    section = settings.load_balancer
    if settings.cluster and settings.cloud and settings.cloud.supplies_load_balancers:
        return  # the cloud's validator refuses the whole section
    if settings.calico or settings.cilium or mode_of(settings) == "bgp":
        yield from _peers(settings)
    if section is None:
        return
    for check in (_pools, _overlaps, _speaker, _unused):
        yield from check(settings, section)
    if speaker_of(settings) in ("metallb", "calico"):
        yield from _metallb(settings, section)
    if speaker_of(settings) == "kube-vip":
        yield from _kube_vip(settings, section)


def _peers(settings: Settings) -> Iterator[ValidationIssue]:
    for name, peer in settings.bgp.peers.items():
        try:
            object_name(name)
        except ValueError as error:
            yield ValidationIssue(("bgp", "peers", name), str(error))
        if ip_address(peer.address).is_loopback:
            message = "is the node itself; to let MetalLB speak to Calico, use `loadBalancer.mode: loopback`"
            yield ValidationIssue(("bgp", "peers", name, "address"), message)


def _pools(settings: Settings, section: LoadBalancer) -> Iterator[ValidationIssue]:
    cloud = settings.cloud
    if not section.all_pools and not (cloud and cloud.has_routers):
        message = "is missing; give the addresses for Services, as in `addresses: [203.0.113.0/28]`, or `pools`"
        depends_on: tuple[Path, ...] = ((*_PATH, "addresses", "*"), (*_PATH, "pools", "*", "addresses", "*"))
        yield ValidationIssue((*_PATH, "addresses"), message, depends_on)
    if section.addresses and "default" in section.pools:
        yield ValidationIssue(
            (*_PATH, "pools", "default"), "`addresses` is short for this pool; keep one, or rename it"
        )
    for name, pool in section.pools.items():
        path = (*_PATH, "pools", name, "addresses")
        if not pool.addresses and not (cloud and name in cloud.reserved_pools(settings)):
            depends_on = ((*path, "*"), *((row.section, "reservedIps", name) for row in features.CLOUDS))
            yield ValidationIssue(path, "is missing; give networks or ranges, as in [203.0.113.0/28]", depends_on)


def _blocks(section: LoadBalancer) -> Iterator[tuple[Path, str]]:
    yield from (((*_PATH, "addresses"), block) for block in section.addresses)
    for name, pool in section.pools.items():
        yield from (((*_PATH, "pools", name, "addresses"), block) for block in pool.addresses)


def _taken(settings: Settings) -> Iterator[tuple[Path, str]]:
    yield from ((path, str(network)) for path, network in settings.networks.items())
    yield from ((path, str(network)) for path, network in settings.ipv6_networks.items())
    yield from (each for each in dual_stack_validation.addresses(settings) if each[0][0] == "nodes")
    if settings.calico and not settings.pod_cidr:
        yield from ((("calico", "ipPools", name, "cidr"), pool.cidr) for name, pool in settings.calico.ip_pools.items())
    for name, node in settings.nodes.items():
        for key, address in {"address": node.address, "privateAddress": node.private_address}.items():
            if address and as_ip(address):
                yield ("nodes", name, key), address
    if cluster := settings.cluster:
        ends = {"virtualIp": cluster.virtual_ip, "endpoint": cluster.endpoint}
        for key, end in ends.items():
            if address := str(as_ip((end or "").partition(":")[0]) or ""):
                yield ("cluster", key), address
    yield from ((("bgp", "peers", name, "address"), peer.address) for name, peer in settings.bgp.peers.items())


def _overlaps(settings: Settings, section: LoadBalancer) -> Iterator[ValidationIssue]:
    blocks = list(_blocks(section))
    for (first, one), (second, other) in itertools.combinations(blocks, 2):
        if overlap(one, other):
            yield ValidationIssue(second, f"{other} overlaps {one} in {dotted(first)}; list each address once")
    for (path, block), (holder, taken) in itertools.product(blocks, _taken(settings)):
        if overlap(block, taken):
            yield ValidationIssue(
                path, f"{block} overlaps {dotted(holder)} ({taken}); choose free addresses", (holder,)
            )
    for name, pool in section.pools.items():
        ends = [bounds(block) for block in pool.addresses]
        usable = any(int(last) - int(first) > 1 or {first.packed[3], last.packed[3]} - {0, 255} for first, last in ends)
        if ends and pool.avoid_buggy_ips and not usable and all(first.version == 4 for first, _ in ends):
            yield ValidationIssue((*_PATH, "pools", name, "avoidBuggyIPs"), "leaves this pool no address; remove it")


def _speaker(settings: Settings, section: LoadBalancer) -> Iterator[ValidationIssue]:
    speaker, mode = speaker_of(settings), mode_of(settings)
    if speaker in ("calico", "cilium") and not getattr(settings, speaker):
        message = f"needs the `{speaker}` section; add that, or choose otherwise"
        yield ValidationIssue(_SPEAKER if section.speaker else _MODE, message, ((speaker,), *ROLES))
    elif mode == "loopback" and speaker != "calico":
        yield ValidationIssue(_MODE, f"`loopback` is Calico's, not {speaker}'s; remove `speaker`, or use `bgp`", ROLES)
    elif mode == "layer2" and speaker == "calico":
        yield ValidationIssue(_MODE, "Calico announces only by BGP; use `bgp`, or `speaker: metallb`", ROLES)
    elif mode != "layer2" and not settings.has_routers:
        if speaker == "calico" and settings.calico and settings.calico.attach:
            message = "there are none, so only BGPPeers that the cluster already has will learn the addresses"
            yield ValidationIssue(("bgp", "peers"), message, ROLES, warning=True)
        else:
            message = "no router would learn the addresses; add `bgp.peers`, or use `layer2`"
            yield ValidationIssue(_MODE if section.mode else _SPEAKER, message, ROLES)
    if mode == "loopback":
        for path in section.ipv6_pools:
            yield ValidationIssue(path, "the `loopback` mode passes on only IPv4 addresses; use `mode: bgp`", ROLES)
        numbers: dict[Path, int | None] = {("nodes", name, "asn"): node.asn for name, node in settings.nodes.items()}
        numbers |= {("bgp", "peers", name, "asn"): peer.asn for name, peer in settings.bgp.peers.items()}
        for path, asn in {("bgp", "asn"): settings.bgp.asn, **numbers}.items():
            if asn == LOOPBACK_ASN:
                yield ValidationIssue(path, f"{asn} is MetalLB's own in the `loopback` mode; choose another")
    elif mode == "bgp" and settings.cluster and speaker == "metallb":
        yield from _silent_peers(settings)


def _silent_peers(settings: Settings) -> Iterator[ValidationIssue]:
    """Warns of routers that only control planes peer with.

    MetalLB heeds the label with which kubeadm excludes control planes. `schedulable` ones do not have it.
    """
    if len(settings.control_planes) == len(settings.nodes):
        return
    for name, peer in settings.bgp.peers.items():
        nodes = [node for key, node in settings.nodes.items() if peer.selects(key, node)]
        if nodes and all(node.role == "control-plane" and not node.schedulable for node in nodes):
            message = (
                "only control planes speak to it, and MetalLB announces no address from those; "
                "add a worker, or make one of them `schedulable`"
            )
            marks = (("nodes", "*", "labels"), ("nodes", "*", "schedulable"))
            depends_on = (*ROLES, *marks, ("bgp", "peers", name, "nodeSelector"))
            yield ValidationIssue(("bgp", "peers", name), message, depends_on, warning=True)


def _unused(settings: Settings, section: LoadBalancer) -> Iterator[ValidationIssue]:
    speaker = speaker_of(settings)
    if section.interfaces and mode_of(settings) != "layer2":
        yield ValidationIssue((*_PATH, "interfaces"), "is for `mode: layer2`; set that, or remove this", ROLES)
    if section.metallb.model_fields_set and speaker not in ("metallb", "calico"):
        yield ValidationIssue(_METALLB, f"has no effect with {speaker}; remove it, or set `speaker: metallb`", ROLES)
    if "kube_vip" in section.model_fields_set and speaker != "kube-vip":
        yield ValidationIssue(
            (*_PATH, "kubeVip"), f"has no effect with {speaker}; remove it, or set `speaker: kube-vip`", ROLES
        )


def _metallb(settings: Settings, section: LoadBalancer) -> Iterator[ValidationIssue]:
    chart = section.metallb
    release = release_of(chart.source.version)
    if release and chart.is_legacy != (release < (0, 13)):
        message = "MetalLB reads a ConfigMap up to 0.12.1 and custom resources from 0.13; set `version` to match"
        yield ValidationIssue((*_METALLB, "legacy"), message, ((*_METALLB, "version"),))
    if chart.is_legacy and section.interfaces:
        message = "legacy MetalLB answers on every interface; remove this, or upgrade it"
        yield ValidationIssue((*_PATH, "interfaces"), message)
    if chart.is_legacy and mode_of(settings) == "bgp" and speaker_of(settings) == "metallb":
        for name in (name for name, peer in settings.bgp.peers.items() if peer.password):
            message = "legacy MetalLB keeps it in a ConfigMap, which is no Secret; from 0.13 it does not"
            yield ValidationIssue(("bgp", "peers", name, "password"), message, warning=True)
    if needs_frr(settings) and (chart.is_legacy or (release or (0, 15)) < (0, 15)):
        message = "IPv6 by BGP needs MetalLB's FRR-K8s with a session for each family; use 0.15.0 or newer"
        yield ValidationIssue((*_METALLB, "version"), message, ROLES)
    if issues := list(helm_values.validate(chart, _METALLB)):
        yield from issues
        return
    values = helm_values.user_values(chart)
    speaks = (speaker_of(settings), mode_of(settings)) != ("calico", "bgp")
    owned = {"speaker.enabled": (speaks, "loadBalancer.speaker")}
    if not speaks or mode_of(settings) == "loopback":
        owned["frrk8s.enabled"] = owned["speaker.frr.enabled"] = (False, "loadBalancer.speaker")
    elif needs_frr(settings) and not lookup(values, "speaker.frr.enabled"):
        external = lookup(values, "frrk8s.external")
        owned |= {} if external else {"frrk8s.enabled": (True, "bgp.peers")}
    yield from helm_values.clashes(values, owned, _METALLB)
    for key in ("configInline.address-pools", "configInline.peers", "existingConfigMap"):
        if lookup(values, key):
            message = "Slipway writes MetalLB's configuration; use `loadBalancer.pools` and `bgp.peers` in its place"
            yield ValidationIssue((*_METALLB, "values", *key.split(".")), message)


def _kube_vip(settings: Settings, section: LoadBalancer) -> Iterator[ValidationIssue]:
    if len(section.interfaces) > 1:
        yield ValidationIssue((*_PATH, "interfaces"), "kube-vip answers on one interface; keep one", ROLES)
    for name, peer in settings.bgp.peers.items() if mode_of(settings) == "bgp" else ():
        if peer.password and set(peer.password.get_secret_value()) & set(":,"):
            message = "kube-vip splits its list of peers at `:` and `,`; choose a password without them"
            yield ValidationIssue(("bgp", "peers", name, "password"), message, ROLES)
    if mode_of(settings) == "bgp" and not section.kube_vip.allow_transit:
        yield from _transit(settings)


def _transit(settings: Settings) -> Iterator[ValidationIssue]:
    """kube-vip has no route filter. Only BGP's own rule against loops keeps one router's routes from another."""
    for (first, one), (second, other) in itertools.combinations(settings.bgp.peers.items(), 2):
        if one.asn == other.asn or is_ipv6(one.address) != is_ipv6(other.address):
            continue
        if settings.kubeconfig:  # it may have nodes that the stack does not list
            shared = all(other.node_selector.get(key, value) == value for key, value in one.node_selector.items())
        else:
            shared = any(one.selects(*node) and other.selects(*node) for node in settings.nodes.items())
        if shared:
            message = (
                f"kube-vip would pass the routes of {first} on to {second} and back, and so draw their traffic "
                "through the nodes; use `speaker: metallb`, or filter those routes on the routers and set "
                "`loadBalancer.kubeVip.allowTransit: true`"
            )
            keys = (("bgp", "peers", name, key) for name in (first, second) for key in ("asn", "nodeSelector"))
            depends_on = (*ROLES, *keys, ("nodes", "*", "labels"), (*_PATH, "kubeVip", "allowTransit"))
            yield ValidationIssue(("bgp", "peers", second), message, depends_on)
