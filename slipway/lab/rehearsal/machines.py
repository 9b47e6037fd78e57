"""Putting lab machines in the place of a file's own servers, or of its existing cluster."""

import itertools
from ipaddress import IPv4Network, summarize_address_range

from slipway.lab.rehearsal import ipv6
from slipway.lab.rehearsal.addresses import Layout
from slipway.lab.rehearsal.config import RehearsalConfig
from slipway.settings.cluster import Cluster
from slipway.settings.core.ip_families import is_ipv6
from slipway.settings.core.scalars import as_ip
from slipway.settings.lab.facts import ETCD_TAG
from slipway.settings.load_balancer import addresses
from slipway.settings.load_balancer import resolved as load_balancer_resolved
from slipway.settings.stack import Settings
from slipway.settings.versions import LAB_VERSION, Version

_VERSIONS = ("1.33.4", LAB_VERSION)
_ENDPOINT = "api.rehearsal.lab"
_HOSTNAME = "kubernetes.io/hostname"


def invent_cluster(rehearsal: RehearsalConfig, settings: Settings) -> None:
    """For a `kubeconfig` file: the nodes that it describes, a control plane, and a worker for every router."""
    rehearsal.take("kubeconfig")
    rehearsal.sections["cluster"] = {"version": LAB_VERSION, **_cluster_networks(settings)}
    ipv6.complete_networks(rehearsal, settings)
    nodes = rehearsal.sections.setdefault("nodes", {})

    def unused(stem: str) -> str:
        return next(name for number in itertools.count(1) if (name := f"{stem}-{number}") not in nodes)

    if not settings.control_planes:
        nodes[unused("cp")] = {"role": "control-plane"}
    for name, peer in settings.bgp.peers.items():
        workers = {key: node for key, node in nodes.items() if node.get("role", "worker") == "worker"}
        described = [{_HOSTNAME: key, **node.get("labels", {})} for key, node in workers.items()]
        if not any(peer.node_selector.items() <= labels.items() for labels in described):
            labels = dict(peer.node_selector)
            nodes.setdefault(labels.pop(_HOSTNAME, None) or unused(f"worker-{name}"), {"labels": labels})
    if all(node.get("role") == "control-plane" for node in nodes.values()):
        nodes[unused("worker")] = {}
    if len(settings.control_planes) > 1:
        rehearsal.sections["cluster"]["endpoint"] = _ENDPOINT
    rehearsal.fakes.append(f"a new cluster of Kubernetes {LAB_VERSION} for the existing one, with nothing else in it")


def _cluster_networks(settings: Settings) -> dict[str, str]:
    """Those that the file gives. The others are the usual ones, unless it uses their addresses for something else."""
    cidrs = [pool.cidr for pool in settings.calico.ip_pools.values()] if settings.calico else []
    ip_pools = [IPv4Network(cidr) for cidr in cidrs if not is_ipv6(cidr)]
    pods = settings.pod_cidr
    if ip_pools and not pods:
        around = ip_pools[0]
        while not all(pool.subnet_of(around) for pool in ip_pools) or around.prefixlen > 20:
            around = around.supernet()
        pods = str(around)
    chosen = {key: cidr for key, cidr in {"podCidr": pods, "serviceCidr": settings.service_cidr}.items() if cidr}
    usual = Cluster(version=LAB_VERSION).model_dump()
    for key in ("podCidr", "serviceCidr"):
        taken = [*map(IPv4Network, [*chosen.values(), *_addresses(settings)]), *_pools(settings)]
        choices = [usual[key], *(f"100.{byte}.0.0/16" for byte in range(64, 128))]
        chosen.setdefault(key, next((c for c in choices if not any(map(IPv4Network(c).overlaps, taken))), usual[key]))
    return chosen


def _pools(settings: Settings) -> list[IPv4Network]:
    pools = settings.load_balancer.all_pools.values() if settings.load_balancer else []
    ranges = [addresses.bounds(block) for pool in pools for block in pool.addresses]
    return [
        network
        for first, last in ranges
        for network in summarize_address_range(first, last)
        if isinstance(network, IPv4Network)
    ]


def _node_addresses(settings: Settings) -> dict[str, str]:
    given = {name: as_ip(node.private_address or node.address) for name, node in settings.nodes.items()}
    return {name: str(address) for name, address in given.items() if address}


def _addresses(settings: Settings) -> dict[str, str]:
    """Each address on the nodes' network, with what holds it."""
    held = {address: f"node {name}" for name, address in _node_addresses(settings).items()}
    held |= {peer.address: f"router {name}" for name, peer in settings.bgp.peers.items() if as_ip(peer.address)}
    virtual = settings.cluster and settings.cluster.virtual_ip
    return held | ({virtual: "cluster.virtualIp"} if virtual else {})


def move_to_lab(rehearsal: RehearsalConfig, settings: Settings, layout: Layout) -> None:
    cluster, nodes, held = rehearsal.sections["cluster"], rehearsal.sections["nodes"], _addresses(settings)
    avoid = list(Settings.model_validate({"cluster": cluster}).networks.values())
    # Layer 2 pools lie on the nodes' own network.
    avoid += [] if load_balancer_resolved.mode_of(settings) == "layer2" else _pools(settings)
    placed, own = layout.place(held, avoid, len(nodes)), _node_addresses(settings)
    rehearsal.sections["lab"] = {"cidr": layout.cidr}
    rehearsal.changed += [f"{held[old]} is at {new}, not {old}" for old, new in placed.items() if old != new]

    rehearsal.take("ssh")
    for name, pool in list((rehearsal.get("pools") or {}).items()):
        pool.pop("ssh", None)
        if not any(node.pool == name for node in settings.nodes.values()):
            del rehearsal.sections["pools"][name]  # in the lab, a pool without nodes would lack a `count`
    for name, node in nodes.items():
        nodes[name] = {key: value for key, value in node.items() if key not in ("address", "ssh")}
        nodes[name] |= {"privateAddress": placed[own[name]]} if name in own else {}
    for name, peer in (rehearsal.get("bgp", "peers") or {}).items():
        peer["address"] = placed.get(peer["address"]) or ipv6.router_address(rehearsal, name, peer["address"])
    if cluster.get("virtualIp"):
        cluster["virtualIp"] = placed[cluster["virtualIp"]]
    host, colon, port = (cluster.get("endpoint") or "").partition(":")
    if host == "localhost" or ((address := as_ip(host)) and address.is_loopback):
        cluster["endpoint"] = _ENDPOINT + colon + port
    elif host:
        cluster["endpoint"] = placed.get(host, host) + colon + port
    rehearsal.take("cluster", "externalEndpoint")
    if settings.cluster:
        rehearsal.not_run.append(
            "logging in to the real servers: their addresses, `ssh` settings and systems are untried"
        )
    use_lab_versions(rehearsal)


def use_lab_versions(rehearsal: RehearsalConfig) -> None:
    cluster = rehearsal.sections["cluster"]
    wanted = Version.parse(cluster["version"])
    cluster["version"] = min(_VERSIONS, key=lambda version: abs(Version.parse(version).minor - wanted.minor))
    if cluster["version"] != str(wanted):
        rehearsal.versions.append(f"Kubernetes {cluster['version']}, not {wanted}")
    patch = ("cluster", "kubeadmPatches", "clusterConfiguration")
    for place, key in itertools.product([(), ("etcd", "local"), ("dns",)], ["imageRepository", "imageTag"]):
        if (value := rehearsal.take(*patch, *place, key)) is not None:
            rehearsal.versions.append(f"the lab's own images, not those of {'.'.join((*place, key))}: {value}")


def describe(rehearsal: RehearsalConfig) -> None:
    routers = sorted(rehearsal.get("bgp", "peers") or {})
    rehearsal.fakes.append(f"lab machines for {', '.join(sorted(rehearsal.nodes))}")
    rehearsal.fakes += [f"BIRD routers for {', '.join(routers)}"] if routers else []
    if rehearsal.get("cluster", "endpoint") and not rehearsal.get("cluster", "virtualIp"):
        rehearsal.fakes.append("the lab's load balancer for cluster.endpoint")
    if "cluster" not in rehearsal.sections:
        return
    rehearsal.fakes.append(f"the lab's images for upstream's, with etcd {ETCD_TAG.partition('-')[0]} and CoreDNS 1.8.4")
