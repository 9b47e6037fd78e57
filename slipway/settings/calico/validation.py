"""Validation of the `calico` section against the others."""

import itertools
import shlex
from collections.abc import Iterator
from ipaddress import ip_network

from slipway import features
from slipway.maps import lookup
from slipway.settings.calico import Calico, bird_template
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.core.ip_families import is_inside, is_ipv6
from slipway.settings.helm import values as helm_values
from slipway.settings.load_balancer import release_of
from slipway.settings.load_balancer.resolved import ROLES, mode_of, pod_network_speaks, speaker_of
from slipway.settings.stack import Settings
from slipway.text import read_text

_PATH: Path = ("calico",)
_ATTACH: Path = ("calico", "attach")
_POD_CIDRS: tuple[Path, ...] = (("cluster", "podCidr"), ("kubeconfig", "podCidr"))
_WHEN_ATTACHED = {
    "attach",
    "api_version",
    "namespace",
    "version",
    "timeout",
    "bgp",
    "bird_template",
    "bird_template_sha256",
}
_NETWORK = "installation.calicoNetwork"


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    calico = settings.calico
    if calico is None:
        return
    if calico.attach:
        yield from _attached(settings, calico)
    else:
        yield from _charts(calico)
        yield from _values(settings, calico)
        yield from _pools(settings, calico)
        yield from _pod_routes(settings, calico)
    yield from _peers(settings, calico)
    yield from _peer_names(calico)
    yield from _loopback(settings, calico)


def _attached(settings: Settings, calico: Calico) -> Iterator[ValidationIssue]:
    if settings.cluster:
        yield ValidationIssue(
            _ATTACH, "a cluster that Slipway builds has no Calico yet; remove this, or use `kubeconfig`"
        )
    for name in sorted(calico.model_fields_set - _WHEN_ATTACHED):
        message = "has no effect, since `attach` installs nothing; remove one of the two"
        yield ValidationIssue((*_PATH, Calico.model_fields[name].alias or name), message)
    if settings.has_routers and not pod_network_speaks(settings):
        message = f"{speaker_of(settings)} cannot reach a router that this Calico peers with; remove any such BGPPeer"
        yield ValidationIssue(_ATTACH, message, ROLES, warning=True)
    peered = settings.has_routers and pod_network_speaks(settings)
    configures = peered or speaker_of(settings) == "calico" or calico.bgp.node_to_node_mesh is not None
    clouds = [cloud for cloud in features.CLOUDS if cloud.has_routers]  # their routers fix the AS number
    if configures and settings.cloud not in clouds and "asn" not in settings.bgp.model_fields_set:
        message = (
            "is missing, and another AS number would restart every BGP session; set the cluster's present one, which "
            "`kubectl get bgpconfiguration default --output yaml` shows as asNumber, or 64512 if it shows none"
        )
        yield ValidationIssue(("bgp", "asn"), message, (*ROLES, _ATTACH, *((cloud.section,) for cloud in clouds)))
    if peered:
        yield from _filters(settings, calico)


def _filters(settings: Settings, calico: Calico) -> Iterator[ValidationIssue]:
    """Says what the filters of an attached Calico cannot do, because it is old or its pod network is unknown."""
    path, version = (*_PATH, "bgp"), (*_PATH, "version")
    if not calico.has_filters:
        if not calico.bgp.announce_pods:
            message = "Calico can keep pod routes from routers only from 3.26; upgrade it, or set this to true"
            yield ValidationIssue((*path, "announcePods"), message, ROLES)
        message = "before 3.26, nodes accept every route that a router sends; upgrade Calico, or filter on the routers"
        yield ValidationIssue(version, message, ROLES, warning=True)
    elif calico.bgp.announce_pods and not settings.pod_cidr:
        message = "is missing, so nodes cannot tell pod routes from others, and accept every route that a router sends"
        yield ValidationIssue(("kubeconfig", "podCidr"), message, (*ROLES, (*path, "announcePods")), warning=True)
    if calico.filters_by_source or calico.bgp.node_to_node_mesh is False:
        return
    way_out = "upgrade Calico to 3.27 or later, or set `calico.bgp.nodeToNodeMesh: false` if pods do not need the mesh"
    if speaker_of(settings) == "calico" and not (mode_of(settings) == "loopback" and calico.has_filters):
        message = (
            "Services with `externalTrafficPolicy: Local` lose connections, since nodes pass on each other's routes"
        )
        yield ValidationIssue(version, f"{message}; {way_out}", ROLES, warning=True)
    if any(node.asn not in (None, settings.bgp.asn) for node in settings.nodes.values()):
        message = "the mesh joins nodes of different AS numbers only if they share a network"
        yield ValidationIssue(version, f"{message}; {way_out}", ROLES, warning=True)


def _charts(calico: Calico) -> Iterator[ValidationIssue]:
    yield from helm_values.validate(calico, _PATH)
    if crds := calico.crd_chart:
        source = tuple((*_PATH, key) for key in ("chart", "repository", "version"))
        for issue in helm_values.validate(crds, (*_PATH, "crds")):
            if calico.crds or issue.path[-1] == "repository":
                yield ValidationIssue(issue.path, issue.message, (*issue.depends_on, *source))
    if (release_of(calico.source.version) or (3, 28)) < (3, 28):
        message = "the operator manages named IP pools only from 3.28; choose a later version, or use `attach`"
        yield ValidationIssue((*_PATH, "version"), message)
    if calico.namespace == "calico-system":
        message = "the operator makes and removes calico-system itself, and cannot run there; choose another"
        yield ValidationIssue((*_PATH, "namespace"), message, (_ATTACH,))


def _values(settings: Settings, calico: Calico) -> Iterator[ValidationIssue]:
    if any(helm_values.validate(calico, _PATH)):
        return
    values = helm_values.user_values(calico)
    ours = {"ipPools": "ipPools", "mtu": "mtu", "nodeAddressAutodetectionV4": "nodeAddressAutodetection"}
    for key, setting in ours.items():
        if lookup(values, f"{_NETWORK}.{key}") is not None:
            path = (*_PATH, "values", *_NETWORK.split("."), key)
            yield ValidationIssue(path, f"Slipway sets this chart value; use `calico.{setting}` in its place")
    owned = {"installation.enabled": (True, "calico.attach")}
    if calico.api == "projectcalico.org/v3":
        owned["apiServer.enabled"] = (True, "calico.apiVersion")
    yield from helm_values.clashes(values, owned, _PATH)
    if settings.has_routers and pod_network_speaks(settings):
        yield from helm_values.clashes(values, {f"{_NETWORK}.bgp": ("Enabled", "bgp.peers")}, _PATH)
    methods = calico.node_address_autodetection.model_dump(exclude_defaults=True)
    if len(methods) > 1:
        yield ValidationIssue((*_PATH, "nodeAddressAutodetection"), f"has {' and '.join(methods)}; keep one of them")


def _pools(settings: Settings, calico: Calico) -> Iterator[ValidationIssue]:
    if settings.kubeconfig and all(is_ipv6(pool.cidr) for pool in calico.ip_pools.values()) and not settings.pod_cidr:
        message = "is missing; Calico's pool comes from it, unless you give `calico.ipPools`"
        yield ValidationIssue(("kubeconfig", "podCidr"), message, (_ATTACH, (*_PATH, "ipPools", "*", "cidr")))
    if len(calico.ip_pools) > 25:
        yield ValidationIssue((*_PATH, "ipPools"), "the operator manages at most 25 pools; join some")
    for name, pool in calico.ip_pools.items():
        path, network = (*_PATH, "ipPools", name), ip_network(pool.cidr)
        pods = (is_ipv6(pool.cidr) and settings.pod_cidr_ipv6) or settings.pod_cidr
        bits = network.max_prefixlen
        if not bits - 12 <= pool.block_size <= bits:
            message = f"must be from {bits - 12} to {bits} for an IPv{network.version} pool"
            yield ValidationIssue((*path, "blockSize"), message, ((*path, "cidr"),))
            continue
        if is_ipv6(pool.cidr) and calico.encapsulation_of(pool).startswith("IPIP"):
            yield ValidationIssue(
                (*path, "encapsulation"), "Calico has no IP-in-IP for IPv6; use VXLAN", ((*path, "cidr"),)
            )
        if pods and not is_inside(pool.cidr, pods):
            message = f"{network} is not inside the pod network ({pods}), so kube-proxy would not know its pods"
            yield ValidationIssue((*path, "cidr"), f"{message}; use a part of that", _POD_CIDRS)
        if pool.block_size < network.prefixlen:
            message = f"a /{pool.block_size} does not fit into {network}; use {network.prefixlen} or more"
            yield ValidationIssue((*path, "blockSize"), message, ((*path, "cidr"),))
    for (first, one), (second, other) in itertools.combinations(calico.ip_pools.items(), 2):
        if ip_network(one.cidr).overlaps(ip_network(other.cidr)):
            message = f"{other.cidr} overlaps the pool {first} ({one.cidr}); move one of them"
            yield ValidationIssue((*_PATH, "ipPools", second, "cidr"), message, ((*_PATH, "ipPools", first, "cidr"),))


def _pod_routes(settings: Settings, calico: Calico) -> Iterator[ValidationIssue]:
    """Checks that pod routes can reach other nodes. Without VXLAN, nodes learn of each other's pods by BGP."""
    through_routers = bool(settings.bgp.peers) and pod_network_speaks(settings) and calico.bgp.announce_pods
    depends_on = (*ROLES, (*_PATH, "encapsulation"), (*_PATH, "bgp", "announcePods"), (*_PATH, "ipPools", "*", "*"))
    if calico.routes_by_bgp and calico.bgp.node_to_node_mesh is False and not through_routers:
        message = "nothing would carry pod routes between nodes; use VXLAN, or `announcePods` with `bgp.peers`"
        yield ValidationIssue((*_PATH, "bgp", "nodeToNodeMesh"), message, depends_on)
    racks = any(peer.node_selector for peer in settings.bgp.peers.values())
    if "None" in calico.encapsulations and racks and not through_routers:
        message = "pods cannot cross routers that do not learn their routes; if yours must, set `bgp.announcePods`"
        yield ValidationIssue((*_PATH, "encapsulation"), message, depends_on, warning=True)


def _peers(settings: Settings, calico: Calico) -> Iterator[ValidationIssue]:
    path = (*_PATH, "bgp")
    if settings.has_routers and not pod_network_speaks(settings):
        bgp = calico.bgp
        for key, used in {
            "announcePods": bgp.announce_pods,
            "importRoutes": bgp.import_routes,
            "peers": bgp.peers,
        }.items():
            if used:
                yield ValidationIssue(
                    (*path, key),
                    f"Calico and {speaker_of(settings)} would both speak to `bgp.peers`, but a node and a router "
                    "share one session; remove this, or set `loadBalancer.speaker: calico`",
                    ROLES,
                )
    announces = (speaker_of(settings), mode_of(settings)) == ("calico", "bgp")
    if announces and calico.version in ("3.32.0", "v3.32.0"):
        message = "3.32.0 rejects a server-side apply of the addresses to announce; use v3.32.1 or later"
        yield ValidationIssue((*_PATH, "version"), message, ROLES)
    if calico.bgp.per_node and not settings.nodes:
        yield ValidationIssue((*path, "perNode"), "needs the nodes' names; list them in `nodes`", (("nodes", "*"),))
    for name, options in calico.bgp.peers.items():
        theirs: Path = ("bgp", "peers", name)
        if (peer := settings.bgp.peers.get(name)) is None:
            known = ", ".join(settings.bgp.peers) or "it has none"
            yield ValidationIssue(
                (*path, "peers", name), f"is not one of `bgp.peers` ({known}); correct the name", (theirs,)
            )
            continue
        if options.password_secret and peer.password:
            message = f"bgp.peers.{name}.password is set too; keep one of them"
            yield ValidationIssue((*path, "peers", name, "passwordSecret"), message)
        if options.reachable_by and is_ipv6(options.reachable_by) != is_ipv6(peer.address):
            message = f"is of another family than {peer.address}; name the gateway's address of that one"
            yield ValidationIssue((*path, "peers", name, "reachableBy"), message, ((*theirs, "address"),))
        if options.reachable_by and not peer.multihop:
            message = f"is for a router beyond the node's network; set bgp.peers.{name}.multihop, or remove this"
            yield ValidationIssue((*path, "peers", name, "reachableBy"), message, ((*theirs, "multihop"),))


def _peer_names(calico: Calico) -> Iterator[ValidationIssue]:
    path, owners = (*_PATH, "bgp", "peerNames"), dict[str, str]()
    if calico.bgp.adopt and not calico.bgp.peer_names:
        yield ValidationIssue(
            (*_PATH, "bgp", "adopt"), "has nothing to adopt; list the BGPPeers in `peerNames`", (path,)
        )
    for ours, theirs in calico.bgp.peer_names.items():
        if (owner := owners.setdefault(theirs, ours)) != ours:
            yield ValidationIssue((*path, ours), f"{theirs} is the name of {owner} already; give each BGPPeer its own")


def _loopback(settings: Settings, calico: Calico) -> Iterator[ValidationIssue]:
    path, sha256 = (*_PATH, "birdTemplate"), (*_PATH, "birdTemplateSha256")
    if mode_of(settings) != "loopback":
        for unused, value in ((path, calico.bird_template), (sha256, calico.bird_template_sha256)):
            if value:
                yield ValidationIssue(unused, "has no effect without `loadBalancer.mode: loopback`; remove it", ROLES)
    elif calico.attach != "manifest":
        message = "Calico's operator would undo the patch of calico-node; use `bgp`, or `calico.attach: manifest`"
        yield ValidationIssue(("loadBalancer", "mode"), message, (_ATTACH,))
    elif (place := bird_template.location(calico)) is None:
        message = "is missing; the `loopback` mode adapts the template of the Calico that runs, such as v3.28.1"
        yield ValidationIssue((*_PATH, "version"), message, (path,))
    elif bird_template.is_url(place):
        if not bird_template.checksum(calico):
            message = f"is missing; give what `curl -fsSL {shlex.quote(place)} | sha256sum` prints, or name a file"
            yield ValidationIssue(sha256, message, (path, (*_PATH, "version")))
    elif calico.bird_template_sha256:
        yield ValidationIssue(sha256, "has no effect beside a file in `birdTemplate`; remove it", (path,))
    else:
        try:
            stock = read_text(place)
        except ValueError as error:
            yield ValidationIssue(path, str(error))
            return
        try:
            bird_template.adapt(stock)
        except ValueError as error:
            yield ValidationIssue(path, f"{place} {error}")
