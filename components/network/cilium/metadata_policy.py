"""Keeps pods from a cloud's metadata service where Cilium's eBPF host routing bypasses the hosts' own rules."""

from collections.abc import Sequence

import pulumi

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.kubernetes import declare
from slipway.components.network import provider, waits
from slipway.components.network.cilium.release import CiliumRelease
from slipway.settings.cilium.values import is_on
from slipway.settings.core.scalars import as_ip
from slipway.settings.helm import version as helm_version
from slipway.settings.versions import Version

_NAME = "slipway-block-metadata"


def block(cluster: ClusterHandle, release: CiliumRelease, endpoints: Sequence[str]) -> None:
    """Denies all pods each `host:port`. That is needless while Cilium routes or masquerades through iptables."""
    if is_on(release.values, "bpf.hostLegacyRouting"):
        return
    if not (is_on(release.values, "bpf.masquerade") or release.values.get("enableIPv4Masquerade") is False):
        return
    if (version := Version.find(helm_version.of(release.settings) or "")) and version < Version(1, 16, 0):
        pulumi.log.warn(
            "Pods may reach the cloud's metadata service, because this Cilium cannot deny that alone. "
            "Upgrade it to 1.16 or newer, or set its value `bpf.hostLegacyRouting: true`.",
            release,
        )
        return
    rules = [
        {"toCIDR": [f"{host}/32"], "toPorts": [{"ports": [{"port": port, "protocol": "TCP"}]}]}
        for host, port in (endpoint.split(":") for endpoint in endpoints)
        if as_ip(host)  # a deny rule cannot name a host
    ]
    body = {
        "apiVersion": "cilium.io/v2",
        "kind": "CiliumClusterwideNetworkPolicy",
        "metadata": {"name": _NAME},
        # Without enableDefaultDeny, a pod that any rule selects may send only what a rule allows.
        "spec": {"endpointSelector": {}, "enableDefaultDeny": {"egress": False, "ingress": False}, "egressDeny": rules},
    }
    crds = ["ciliumclusterwidenetworkpolicies.cilium.io"]
    served = waits.Wait(_NAME, cluster, parent=release, depends_on=release.ready, crds=crds)
    release.ready.append(declare(_NAME, body, provider.options(cluster, release, [served])))
