"""The ordinary settings that lab machines need. docs/reference/lab.md gives the reasons."""

from collections.abc import Iterable, Mapping
from typing import Any

from slipway.settings.cluster import Cluster
from slipway.settings.hosts import Kubelet
from slipway.settings.lab import Lab
from slipway.settings.lab.facts import COMPILED_VERSION, ETCD_TAG, RELAY_PORT, RELAYED_MIRRORS, TOOLS_IMAGE
from slipway.settings.nodes import Node

_CONTAINER_FLAGS = {"cgroups-per-qos": "false", "enforce-node-allocatable": ""}
_KUBELET_DEFAULTS = {"cgroups-per-qos": "true", "enforce-node-allocatable": "pods"}


def _under(defaults: Any, own: Any) -> Any:
    if isinstance(defaults, dict) and isinstance(own, dict):
        return defaults | {key: _under(defaults.get(key), value) for key, value in own.items()}
    return sorted({*defaults, *own}) if isinstance(defaults, list) else own


def settings_for_lab_machines(cluster: Cluster, gateway: str, registries: Iterable[str] = ()) -> Cluster:
    """Adds the settings that lab machines need. The user's own settings win."""
    mirror = f"http://{gateway}"
    etcd = {"clusterConfiguration": {"etcd": {"local": {"imageTag": ETCD_TAG}}}}
    needed = {
        "mirrors": {
            "kubernetes": f"{mirror}/release",
            "registries": dict.fromkeys(["registry.k8s.io", "docker.io", *registries], mirror),
        },
        "ignorePreflightErrors": ["NumCPU", "SystemVerification"],
        "kubelet": {
            "extraArgs": _CONTAINER_FLAGS,
            "config": {
                "evictionHard": {"nodefs.available": "500Mi"},
                "imageGCHighThresholdPercent": 100,
                "syncFrequency": "8s",
            },
        },
        "kubeadmPatches": {
            **({} if cluster.version == COMPILED_VERSION else etcd),
            "kubeProxyConfiguration": {"conntrack": {"maxPerCore": 0}},
        },
    }
    if cluster.network in (None, "routed") and cluster.hardened is not False:
        needed["networkPolicy"] = {"mode": "warn"}
    if cluster.local_storage:
        needed["localStorage"] = {"helperImage": TOOLS_IMAGE}
    return Cluster.model_validate(_under(needed, cluster.model_dump(exclude_defaults=True)))


def settings_for_own_images(cluster: Cluster, lab: Lab) -> Cluster:
    """Mirrors for what a user's system may lack. A lab with no such image keeps its settings as they are."""
    if not any(machine.vm and machine.vm.image for machine in lab.machines.values()):
        return cluster
    needed = {"mirrors": {name: f"http://{lab.gateway}:{RELAY_PORT}/{name}" for name in RELAYED_MIRRORS}}
    return Cluster.model_validate(_under(needed, cluster.model_dump(exclude_defaults=True)))


def nodes_for_lab_machines(nodes: Mapping[str, Node], cluster: Cluster, lab: Lab) -> dict[str, Node]:
    """A virtual machine has cgroup controllers, so its node takes back the flags that the cluster has for containers.

    `cluster` is the user's own.
    """

    def restored(node: Node) -> Node:
        config = cluster.kubelet.under(node.kubelet).config
        flags = dict(_KUBELET_DEFAULTS)
        if "cgroupsPerQOS" in config:
            flags["cgroups-per-qos"] = str(config["cgroupsPerQOS"]).lower()
        if "enforceNodeAllocatable" in config:
            flags["enforce-node-allocatable"] = ",".join(config["enforceNodeAllocatable"] or ())
        flags = {name: value for name, value in flags.items() if name not in cluster.kubelet.extra_args}
        return node.model_copy(update={"kubelet": Kubelet(extra_args=flags).under(node.kubelet)})

    virtual = {name for name, machine in lab.machines.items() if machine.vm}
    return {name: restored(node) if name in virtual else node for name, node in nodes.items()}
