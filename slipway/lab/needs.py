"""The ordinary settings that lab machines need. docs/lab.md gives the reasons."""

from collections.abc import Iterable
from typing import Any

from slipway.lab.facts import COMPILED_VERSION, ETCD_TAG
from slipway.settings.cluster import Cluster


def _under(defaults: Any, own: Any) -> Any:
    if isinstance(defaults, dict) and isinstance(own, dict):
        return defaults | {key: _under(defaults.get(key), value) for key, value in own.items()}
    return sorted({*defaults, *own}) if isinstance(defaults, list) else own


def settings_for_lab_machines(cluster: Cluster, gateway: str, registries: Iterable[str] = ()) -> Cluster:
    """They lie beneath the user's own."""
    mirror = f"http://{gateway}"
    etcd = {"clusterConfiguration": {"etcd": {"local": {"imageTag": ETCD_TAG}}}}
    needed = {
        "mirrors": {
            "kubernetes": f"{mirror}/release",
            "registries": dict.fromkeys(["registry.k8s.io", "docker.io", *registries], mirror),
        },
        "ignorePreflightErrors": ["NumCPU", "SystemVerification"],
        "kubelet": {
            "extraArgs": {"cgroups-per-qos": "false", "enforce-node-allocatable": ""},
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
    return Cluster.model_validate(_under(needed, cluster.model_dump(exclude_defaults=True)))
