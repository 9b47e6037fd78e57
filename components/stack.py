"""Builds a whole stack from its settings: machines, what is installed on them, and add-ons."""

from typing import Any

import pulumi

from slipway.components.cluster.guard import DestroyGuard
from slipway.components.cluster.kubeadm import KubeadmCluster
from slipway.components.machines.lab import LabMachines
from slipway.components.machines.machine import Machine
from slipway.settings.stack import Settings


def build(settings: Settings) -> dict[str, Any]:
    """Returns the stack's outputs."""
    parts: list[pulumi.Resource] = []
    cluster_settings, external_endpoint = settings.cluster, None
    if settings.lab:
        lab = LabMachines(
            "lab", settings=settings.lab, cluster=settings.cluster, nodes=settings.nodes, bgp=settings.bgp
        )
        parts.append(lab)
        machines, cluster_settings, external_endpoint = (
            list(lab.machines.values()),
            lab.cluster,
            lab.external_endpoint,
        )
    else:
        machines = [Machine.own(name, node) for name, node in settings.nodes.items()]

    cluster = KubeadmCluster(
        "cluster",
        settings=cluster_settings,
        machines=machines,
        nodes=settings.nodes,
        ssh=settings.ssh,
        bgp=settings.bgp,
        backup=settings.backup,
        external_endpoint=external_endpoint,
    )
    DestroyGuard("cluster.protect", guarded=[*parts, cluster], enabled=settings.cluster.protect)
    return {
        "kubeconfig": cluster.kubeconfig,
        "endpoint": cluster.endpoint,
        "nodes": cluster.nodes,
        "certificatesExpire": cluster.certificates_expire,
    }
