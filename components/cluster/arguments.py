"""Checks and completes the arguments of a KubeadmCluster, since a user's own program has no stack file to validate."""

from collections.abc import Mapping, Sequence

import pulumi

from slipway.components.cluster.inputs import ClusterInputs
from slipway.components.machines.machine import Machine
from slipway.settings.backup import Backup
from slipway.settings.cluster import Cluster, local_proxy, rollout_validation
from slipway.settings.core import limits
from slipway.settings.core.base import InvalidSettingsError
from slipway.settings.nodes import Node
from slipway.settings.passthrough import validation as passthrough


def validate_nodes(
    name: str, settings: Cluster, machines: Sequence[Machine], nodes: Mapping[str, Node], *, autoscales: bool
) -> None:
    if sorted(machine.name for machine in machines) != sorted(nodes):
        raise pulumi.RunError(f"{name}: `machines` and `nodes` must have the same names, each once")
    if too_many := limits.too_many_nodes(len(nodes)):
        raise pulumi.RunError(f"{name}: {too_many}")
    if not any(node.role == "control-plane" for node in nodes.values()):
        raise pulumi.RunError(f"{name}: one of `nodes` must have the role control-plane")
    issues = passthrough.of_cluster(
        settings, {("nodes", key): node for key, node in nodes.items()}, masked=settings.network in (None, "routed")
    )
    rollout = rollout_validation.validate(settings, nodes, autoscales=autoscales)
    if errors := [issue for issue in (*issues, *rollout) if not issue.warning]:
        raise pulumi.RunError(f"{name}: {InvalidSettingsError(errors)}")


def with_local_proxy(name: str, settings: Cluster, nodes: Mapping[str, Node], *, has_endpoint: bool) -> Cluster:
    control_planes = sum(node.role == "control-plane" for node in nodes.values())
    if errors := list(local_proxy.validate(settings, control_planes, has_endpoint=has_endpoint)):
        raise pulumi.RunError(f"{name}: {InvalidSettingsError(errors)}")
    return local_proxy.resolved(settings, control_planes, has_endpoint=has_endpoint)


def validate_announcement(name: str, inputs: ClusterInputs, endpoint: pulumi.Input[str] | None) -> None:
    lacking = any(inputs.machines[key].neighbours is None for key in inputs.nodes if inputs.is_control_plane(key))
    if lacking or endpoint is None or inputs.settings.virtual_ip or inputs.shared.network == "routed":
        raise pulumi.RunError(
            f"{name}: `announce_endpoint` needs an `endpoint` and control planes with `neighbours`, "
            "and goes with neither `virtualIp` nor the routed network"
        )


def with_default_prefix(backup: Backup | None, cluster_name: str) -> Backup | None:
    if backup and backup.s3 and not backup.s3.prefix:
        return backup.model_copy(update={"s3": backup.s3.model_copy(update={"prefix": cluster_name})})
    return backup
