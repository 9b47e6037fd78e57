"""Validation of the cluster's own add-ons against its other settings."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from slipway.maps import lookup
from slipway.settings.cluster import Cluster, hardening
from slipway.settings.cluster.add_ons import CACHE_ADDRESS, Dns, server_address
from slipway.settings.core.base import Path, ValidationIssue
from slipway.settings.hosts import Kubelet

_DNS: Path = ("cluster", "dns")


def dns_address(cluster: Cluster) -> str:
    """The address that kubeadm gives the Service kube-dns."""
    return str(IPv4Network(cluster.service_cidr).network_address + 10)


def has_coredns(cluster: Cluster) -> bool:
    patches = cluster.kubeadm_patches
    is_skipped = {"addon", "addon/coredns"} & {*map(str, patches.init_configuration.get("skipPhases") or ())}
    return not (is_skipped or lookup(patches.cluster_configuration, "dns.disabled"))


def cache_addresses(cluster: Cluster) -> list[str]:
    """Where the node-local cache listens. IPVS and eBPF take the Service's traffic before the cache could."""
    is_taken = cluster.kube_proxy is False or cluster.kubeadm_patches.kube_proxy_configuration.get("mode") == "ipvs"
    return [CACHE_ADDRESS] if is_taken else [CACHE_ADDRESS, dns_address(cluster)]


def validate(cluster: Cluster, kubelets: list[Kubelet]) -> Iterator[ValidationIssue]:
    """`cluster` has its pod network and kube-proxy resolved. `kubelets` are those of the nodes and pools."""
    yield from _dns(cluster)
    if cluster.network_policy.mode in ("enforce", "warn") and cluster.network in ("calico", "cilium"):
        message = f"{cluster.network.title()} enforces policies by itself; remove this"
        yield ValidationIssue(("cluster", "networkPolicy"), message)
    yield from _kubelet_certificates(cluster, kubelets)


def _kubelet_certificates(cluster: Cluster, kubelets: list[Kubelet]) -> Iterator[ValidationIssue]:
    if all(_serves_verifiably(cluster, each) for each in kubelets):
        if cluster.hardened is False and any(_asks_for_certificate(cluster.kubelet.under(each)) for each in kubelets):
            message = (
                "without hardening, Slipway approves no certificate that `serverTLSBootstrap` asks for, "
                "and `kubectl logs` fails until something does; run an approver of your own, or remove this"
            )
            yield ValidationIssue(("cluster", "hardened"), message, warning=True)
        return
    if cluster.api_server.extra_args.get(hardening.KUBELET_CA):
        message = "`kubectl logs` would fail on the kubelets that sign their own certificates; remove this"
        yield ValidationIssue(("cluster", "apiServer", "extraArgs", hardening.KUBELET_CA), message, warning=True)
    if cluster.metrics_server:
        message = (
            "it verifies the kubelets' certificates, and some kubelets sign their own; "
            "remove `hardened: false` and any `serverTLSBootstrap: false`"
        )
        yield ValidationIssue(("cluster", "metricsServer"), message)


def _asks_for_certificate(kubelet: Kubelet) -> bool:
    return bool(kubelet.switch("serverTLSBootstrap", "rotate-server-certificates"))


def _serves_verifiably(cluster: Cluster, own: Kubelet) -> bool:
    kubelet = cluster.kubelet.under(own)
    if "tlsCertFile" in kubelet.config or "tls-cert-file" in kubelet.extra_args:
        return True  # the cluster's CA may have signed it
    return _asks_for_certificate(kubelet) if cluster.hardened is False else hardening.requests_certificate(kubelet)


def _overlap(one: str, other: str) -> bool:
    return f".{one}".endswith(f".{other}") or f".{other}".endswith(f".{one}")


def _reverse_zone(cidr: str) -> str:
    """The smallest zone that holds the names of all of the network's addresses."""
    network = IPv4Network(cidr)
    return network.network_address.reverse_pointer.split(".", 4 - network.prefixlen // 8)[-1]


def _dns(cluster: Cluster) -> Iterator[ValidationIssue]:
    dns = cluster.dns
    if dns != Dns() and not has_coredns(cluster):
        yield ValidationIssue(_DNS, "configures CoreDNS, which `kubeadmPatches` leaves out; remove one of the two")
    places: dict[Path, list[str]] = {(*_DNS, "upstreams"): dns.upstreams}
    for domain, servers in dns.stub_domains.items():
        places[path := (*_DNS, "stubDomains", domain)] = servers
        if _overlap(domain, cluster.dns_domain):
            message = (
                f"would hide names of the cluster's own domain, {cluster.dns_domain}; "
                "name only domains beside it, or put the server in `upstreams`"
            )
            yield ValidationIssue(path, message)
        elif f".{_reverse_zone(cluster.service_cidr)}".endswith(f".{domain}"):
            message = "covers the Services' addresses, so the cluster no longer answers their reverse lookups"
            yield ValidationIssue(path, message, warning=True)
    for path, servers in places.items():
        for server in servers:
            address = server_address(server)
            if str(address) in (CACHE_ADDRESS, dns_address(cluster)):
                yield ValidationIssue(path, f"{server} is the cluster's own DNS, so queries would loop; remove it")
            elif address.version == 6 and not cluster.pod_cidr_ipv6:
                message = f"pods reach {server} only in a dual-stack cluster; give an IPv4 address"
                yield ValidationIssue(path, message, (("cluster", "podCidr"),))
    asked = cluster.kubelet.extra_args.get("cluster-dns") or cluster.kubelet.config.get("clusterDNS")
    if dns.node_cache and cache_addresses(cluster) == [CACHE_ADDRESS] and CACHE_ADDRESS not in str(asked):
        message = (
            "with IPVS, or without kube-proxy, pods must ask the cache at its own address; "
            f"set `cluster.kubelet.config.clusterDNS: [{CACHE_ADDRESS}]`"
        )
        yield ValidationIssue((*_DNS, "nodeCache"), message, (("cluster", "kubelet"),))
    if not dns.node_cache and CACHE_ADDRESS in str(asked):
        message = f"pods ask {CACHE_ADDRESS} for names, so set `cluster.dns.nodeCache: true` unless you run that cache"
        yield ValidationIssue(("cluster", "kubelet"), message, warning=True)
