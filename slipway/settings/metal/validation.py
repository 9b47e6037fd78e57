"""Validation of the `metal` section against the others."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from slipway.settings.autoscaler import TOKEN_LIFETIME
from slipway.settings.cluster import Cluster
from slipway.settings.combinations import POD_NETWORKS
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.core.scalars import seconds
from slipway.settings.load_balancer import LoadBalancer
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.metal import PRIVATE_NETWORK, DeviceOptions, Metal, defaults
from slipway.settings.metal import resolved as metal_resolved
from slipway.settings.pools import Pool
from slipway.settings.stack import Settings

_PATH: Path = ("metal",)
_BLOCKS: Path = ("metal", "reservedIps")
_ONLY_FOR_NEW_CLUSTERS = {
    "size",
    "operating_system",
    "billing_cycle",
    "tags",
    "reserve_endpoint",
    "cloud_controller",
    "curl_image",
}
_ONE_PAGE = 10
"""The autoscaler reads only the first page of a project's devices."""
_PLANS_THE_AUTOSCALER_KNOWS = {
    *("a3.large.x86", "c2.medium.x86", "c3.large.arm64", "c3.medium.x86", "c3.small.x86", "g2.large.x86"),
    *("m2.xlarge.x86", "m3.large.x86", "m3.small.x86", "n2.xlarge.x86", "n3.xlarge.x86", "s3.xlarge.x86"),
    *("t3.small.x86", "x2.xlarge.x86"),
}


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    metal = settings.metal
    if metal is None:
        entries = {
            ("nodes", name): node.cloud_options(DeviceOptions)
            for name, node in settings.listed_nodes.items()
            if settings.cluster
        }
        for path, options in (
            entries | {("pools", name): pool.cloud_options(DeviceOptions) for name, pool in settings.pools.items()}
        ).items():
            if options.model_fields_set:
                yield ValidationIssue(
                    (*path, "metal"), "has no effect without the `metal` section; remove it", (_PATH,)
                )
        return
    if settings.bootkube:
        yield ValidationIssue(_PATH, "has no use for boot assets; give `bootkube` a stack of its own")
        return
    yield from _project(metal)
    yield from _routers(settings)
    if settings.load_balancer:
        yield from _load_balancer(settings, metal, settings.load_balancer)
    elif metal.reserved_ips:
        yield ValidationIssue(
            _BLOCKS, "nothing would hand them out; add `slipway:loadBalancer: {}`", (("loadBalancer",),)
        )
    if settings.kubeconfig:
        yield from _existing(settings, metal)
    elif cluster := settings.cluster:
        yield from _devices(settings)
        yield from _cluster(settings, metal, cluster)
        yield from _pod_network(settings)
        yield from _autoscaled(settings, metal)


def _project(metal: Metal) -> Iterator[ValidationIssue]:
    for key, value in {"projectName": metal.project_name, "organizationId": metal.organization_id}.items():
        if value and metal.project_id:
            yield ValidationIssue(
                (*_PATH, key), "is for a new project, and `projectId` names one that exists; keep one"
            )


def _routers(settings: Settings) -> Iterator[ValidationIssue]:
    if settings.bgp.peers:
        yield ValidationIssue(("bgp", "peers"), "Metal tells each device its routers; remove these")
    for name, node in settings.nodes.items():
        if node.asn:
            yield ValidationIssue(("nodes", name, "asn"), "a Metal project has one AS number, `bgp.asn`; remove this")


def _load_balancer(settings: Settings, metal: Metal, section: LoadBalancer) -> Iterator[ValidationIssue]:
    speaker, depends_on = load_balancer_resolved.speaker_of(settings), (*load_balancer_resolved.ROLES, (*_BLOCKS, "*"))
    if section.mode == "layer2":
        yield ValidationIssue(("loadBalancer", "mode"), "Metal's devices share no link to answer ARP on; use `bgp`")
    for name in metal.reserved_ips.keys() & section.all_pools.keys():
        if section.all_pools[name].addresses:
            yield ValidationIssue(
                (*_BLOCKS, name), f"loadBalancer's pool {name} has addresses already; rename one of the two"
            )
    if metal_resolved.controller_reserves(settings) and (settings.kubeconfig or speaker not in ("metallb", "kube-vip")):
        message = "is missing; give the number of addresses for Services, as in `reservedIps: 4`"
        yield ValidationIssue(_BLOCKS, message, (*depends_on, ("loadBalancer", "addresses"), ("loadBalancer", "pools")))
    if not metal_resolved.speakers(settings) and not settings.autoscaled_pools and settings.nodes:
        message = "no node would announce its addresses; add a worker"
        yield ValidationIssue(("loadBalancer",), message, (("nodes", "*", "role"), ("nodes", "*", "schedulable")))


def _existing(settings: Settings, metal: Metal) -> Iterator[ValidationIssue]:
    if not metal.project_id:
        yield ValidationIssue((*_PATH, "projectId"), "is missing; name the project that the cluster's devices are in")
    if not settings.nodes:
        message = "is missing; list the workers by their hostnames, as in `worker-1: {}`"
        yield ValidationIssue(("nodes",), message, (("nodes", "*"),))
    if not settings.load_balancer and not metal.reserved_ips:
        message = "adds only LoadBalancer addresses to a cluster that exists; add `loadBalancer`, or remove this"
        yield ValidationIssue(_PATH, message, (("loadBalancer",), _BLOCKS))
    for name in sorted(metal.model_fields_set & _ONLY_FOR_NEW_CLUSTERS):
        yield ValidationIssue(
            (*_PATH, Metal.model_fields[name].alias or name), "is for a cluster that Slipway builds; remove it"
        )


def _devices(settings: Settings) -> Iterator[ValidationIssue]:
    for key in sorted(settings.ssh.model_dump(exclude_none=True).keys() - {"bastion"}):
        yield ValidationIssue(
            ("ssh", key), "Slipway logs in to devices as root with the project's key; keep only `bastion`"
        )
    held: dict[str, str] = {}
    for name, node in settings.nodes.items():
        for key in sorted(node.model_dump(exclude_defaults=True).keys() & {"address", "privateAddress", "ssh"}):
            yield ValidationIssue(("nodes", name, key), "Metal makes this machine; remove this, or the `metal` section")
        path, reservation = (
            ("nodes", name, "metal", "hardwareReservationId"),
            node.cloud_options(DeviceOptions).hardware_reservation_id,
        )
        if reservation == "prefer":
            yield ValidationIssue(
                path, "only the autoscaler can fall back on other hardware; use `next-available` or an id"
            )
        elif reservation and reservation != "next-available" and held.setdefault(reservation, name) != name:
            yield ValidationIssue(
                path, f"is one server, and {held[reservation]} has it; use `next-available` for several"
            )


def _cluster(settings: Settings, metal: Metal, cluster: Cluster) -> Iterator[ValidationIssue]:
    if cluster.virtual_ip:
        message = "VRRP does not work between Metal's devices; remove this, and Slipway reserves an address"
        yield ValidationIssue(("cluster", "virtualIp"), message)
    if metal.reserve_endpoint and cluster.endpoint:
        message = "`cluster.endpoint` is set too; keep one, and put a name for people in `cluster.externalEndpoint`"
        yield ValidationIssue((*_PATH, "reserveEndpoint"), message)
    has_address = metal_resolved.reserves_endpoint(settings) or cluster.endpoint or cluster.external_endpoint
    if len(settings.control_planes) > 1 and not has_address:
        # The kubeconfig would name the first device, and to name another restarts every API server.
        message = (
            "without a reserved address, people and add-ons would reach only the first control plane; "
            "give a DNS name of all their public addresses"
        )
        reads = (("cluster", "endpoint"), ("cluster", "localProxy"), (*_PATH, "reserveEndpoint"))
        yield ValidationIssue(("cluster", "externalEndpoint"), message, reads)
    for flag in sorted(cluster.kubelet.extra_args.keys() & {"cloud-provider", "provider-id"}):
        yield ValidationIssue(("cluster", "kubelet", "extraArgs", flag), "Slipway sets this on Metal; remove it")
    for path, network in settings.networks.items():
        if network.overlaps(IPv4Network(PRIVATE_NETWORK)):
            message = (
                f"Metal may give devices private addresses in it; use {defaults.NETWORKS[str(path[1])]} or the like"
            )
            yield ValidationIssue(path, message, warning=True)


def _pod_network(settings: Settings) -> Iterator[ValidationIssue]:
    """Requires an encapsulating pod network.

    Each device has a link of its own, and Metal routes only the project's addresses.
    """
    if settings.network == "routed":
        message = "the routed network needs a link that nodes share; on Metal, add a `calico` or `cilium` section"
        yield ValidationIssue(("cluster", "network"), message, POD_NETWORKS)
    if calico := settings.calico:
        if "None" in calico.encapsulations:
            yield ValidationIssue(("calico", "encapsulation"), "Metal routes no pod addresses; use VXLAN or IPIP")
        if calico.bgp.announce_pods:
            yield ValidationIssue(
                ("calico", "bgp", "announcePods"), "Metal's routers accept no pod routes; remove this"
            )
    if settings.cilium and settings.cilium.values.get("routingMode") == "native":
        yield ValidationIssue(("cilium", "values", "routingMode"), "Metal routes no pod addresses; use `tunnel`")


def _autoscaled(settings: Settings, metal: Metal) -> Iterator[ValidationIssue]:
    pools = settings.autoscaled_pools
    for name, pool in pools.items():
        path = ("pools", name)
        if pool.cloud_options(DeviceOptions).tags:
            yield ValidationIssue(
                (*path, "metal", "tags"), "the autoscaler gives its devices only its own tags; remove these"
            )
        if pool.cloud_options(DeviceOptions).hardware_reservation_id not in (None, "next-available", "prefer"):
            yield ValidationIssue(
                (*path, "metal", "hardwareReservationId"), "is one server; use `next-available` or `prefer`"
            )
        if "pool" in pool.labels:
            yield ValidationIssue(
                (*path, "labels", "pool"), "the autoscaler finds a node's pool by this label; remove it"
            )
        if (pool.size or metal.size) not in _PLANS_THE_AUTOSCALER_KNOWS:
            message = "the autoscaler does not know this plan, so it cannot grow the pool from no node; choose another"
            yield ValidationIssue((*path, "size"), message, warning=True)
        elif not pool.min:
            yield from _empty_pool(name, pool, pool.size or metal.size)
    if settings.autoscaler and settings.autoscaler.extra_args.get("v", "0") not in ("0", "1", "2"):
        message = "from 3, the autoscaler logs the token with which nodes join; use 2 or less"
        yield ValidationIssue(("autoscaler", "extraArgs", "v"), message)
    if settings.autoscaler and seconds(settings.autoscaler.scale_down_unneeded_time) >= TOKEN_LIFETIME / 2:
        message = (
            f"no node would ever go: each new join token restarts the autoscaler and this clock, every "
            f"{TOKEN_LIFETIME // 7200} hours; use a shorter time"
        )
        yield ValidationIssue(("autoscaler", "scaleDownUnneededTime"), message, warning=True)
    if pools and (most := settings.most_nodes) > _ONE_PAGE:
        message = f"it sees only the first {_ONE_PAGE} devices of a project, and miscounts beyond; this may have {most}"
        yield ValidationIssue(("autoscaler",), message, warning=True)


def _empty_pool(name: str, pool: Pool, plan: str) -> Iterator[ValidationIssue]:
    """Until it has seen a node of a pool, the autoscaler imagines one with only the labels of its pool and plan."""
    select = f"have pods select `pool: {name}` and nothing else, or set `min: 1`"
    unknown = {
        "labels": pool.labels and f"a pod that selects these cannot grow the pool from no node on Metal; {select}",
        "taints": pool.taints
        and "on Metal, the empty pool also grows for pods that do not tolerate these, in vain; set `min: 1`",
        "size": plan.endswith("arm64") and f"a pod that selects arm64 cannot grow the pool from no node; {select}",
    }
    for key, message in unknown.items():
        if isinstance(message, str):
            yield ValidationIssue(("pools", name, key), message, (("pools", name, "min"),), warning=True)
