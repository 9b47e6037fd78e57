"""The parts of a Host's inputs that follow from the settings. The program and `slipway check` both use them."""

from collections.abc import Iterable
from typing import Any

from slipway.settings.backup import Backup
from slipway.settings.cluster import Cluster, hardening
from slipway.settings.hosts import HostSettings
from slipway.settings.hosts.containerd import HostContainerd

_ADD_ONS = ("dns", "network_policy", "metrics_server", "local_storage")
"""These have resources of their own."""
_OF_CONTROL_PLANES = ("api_server", "controller_manager", "scheduler", "etcd", "audit", "oidc")


def _defaults(names: Iterable[str]) -> dict[str, Any]:
    return {name: Cluster.model_fields[name].get_default(call_default_factory=True) for name in names}


def shared_settings(settings: Cluster, hosts: Iterable[HostSettings] = ()) -> Cluster:
    """Without files, packages and the like, which each Host gets as inputs and would else be in state twice.

    `protect` is a resource option. At its default it is left out of the inputs.
    `hosts` are the nodes and the autoscaled pools.
    """
    settings = hardening.resolved(settings, [host.kubelet for host in hosts])
    shared = HostSettings(kubelet=settings.kubelet).host_settings
    shared |= _defaults(_ADD_ONS)
    shared["containerd"] = settings.containerd.under(HostContainerd())
    return settings.model_copy(update={**shared, "network": settings.network or "routed", "protect": True})


def for_workers(shared: Cluster) -> Cluster:
    """Without the sections that only control planes read. State would hold an audit policy twice for each worker."""
    return shared.model_copy(update=_defaults(_OF_CONTROL_PLANES))


def settings_of(shared: Cluster, own: HostSettings) -> Cluster:
    """The cluster's settings with one host's `kubelet` and `containerd`."""
    return shared.model_copy(update={"kubelet": own.kubelet, "containerd": own.containerd})


def needs(settings: Cluster, role: str, backup: Backup | None, *, announces: bool = False) -> list[str]:
    """Programs beyond those of every node. A host that `announces` the endpoint does so by BGP."""
    needed = {
        "age": role == "control-plane" and backup and backup.s3,
        "bird": settings.network == "routed" or announces,
        "haproxy": settings.local_proxy,
        "keepalived": role == "control-plane" and settings.virtual_ip,
    }
    return [program for program, is_needed in needed.items() if is_needed]
