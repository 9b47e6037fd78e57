"""Declares the DaemonSets of a cloud's controllers and CSI drivers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from pulumi_kubernetes.core import v1 as core

from slipway.components import workloads
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.network import provider, waits
from slipway.components.workloads import CONTROL_PLANE, NAMESPACE, READ, Rule

LEASES = Rule("coordination.k8s.io", ["leases"], [*READ, "create", "update", "patch"])
EVENTS = Rule("", ["events"], ["list", "watch", "create", "update", "patch"])


@dataclass(frozen=True, kw_only=True)
class Daemon:
    """A DaemonSet and its RBAC rules. It uses the host's network, since the pod network may be waiting for it."""

    name: str
    containers: Sequence[core.ContainerArgs]
    cluster_role_rules: Sequence[Rule]
    role_rules: Sequence[Rule] = ()
    leases: Sequence[str] = ()
    """The Leases that its leader holds once it has started."""
    volumes: Sequence[core.VolumeArgs] = field(default_factory=list)
    on_control_planes: bool = False
    """Whether it runs only on control planes, which hold the cloud's credentials. Its pods elect a leader."""


def liveness(port: int, *, scheme: str = "HTTP", period: int, timeout: int, failures: int) -> core.ProbeArgs:
    """A probe of a port on the node's loopback interface."""
    return core.ProbeArgs(
        http_get=core.HTTPGetActionArgs(host="127.0.0.1", port=port, path="/healthz", scheme=scheme),
        initial_delay_seconds=30,
        period_seconds=period,
        timeout_seconds=timeout,
        failure_threshold=failures,
    )


def container(
    name: str, image: str, args: Sequence[str], cluster: ClusterHandle, env: Sequence[core.EnvVarArgs] = (), **more: Any
) -> core.ContainerArgs:
    """Returns an unprivileged container. `$(KUBE_NODE_NAME)` in `args` is its node's name."""
    own_node = core.EnvVarSourceArgs(field_ref=core.ObjectFieldSelectorArgs(field_path="spec.nodeName"))
    unprivileged = core.SecurityContextArgs(
        allow_privilege_escalation=False, capabilities=core.CapabilitiesArgs(drop=["ALL"])
    )
    return core.ContainerArgs(
        name=name,
        image=image,
        args=list(args),
        env=[
            core.EnvVarArgs(name="KUBE_NODE_NAME", value_from=own_node),
            *workloads.direct_api(cluster.endpoint),
            *env,
        ],
        resources=core.ResourceRequirementsArgs(requests={"cpu": "10m", "memory": "32Mi"}),
        **{"security_context": unprivileged, **more},
    )


def declare(
    daemon: Daemon,
    cluster: ClusterHandle,
    parent: pulumi.Resource,
    after: Sequence[pulumi.Resource],
    annotations: Mapping[str, pulumi.Input[str]] | None = None,
) -> pulumi.Resource:
    options = provider.options(cluster, parent, after)
    rbac = workloads.account(
        daemon.name, cluster_role_rules=daemon.cluster_role_rules, role_rules=daemon.role_rules, opts=options
    )
    labels = {"app.kubernetes.io/name": daemon.name}
    pod = core.PodSpecArgs(
        service_account_name=daemon.name,
        host_network=True,
        dns_policy="Default",
        priority_class_name="system-node-critical",
        node_selector={CONTROL_PLANE: ""} if daemon.on_control_planes else {"kubernetes.io/os": "linux"},
        tolerations=[core.TolerationArgs(operator="Exists")],
        containers=list(daemon.containers),
        volumes=list(daemon.volumes) or None,
    )
    return k8s.apps.v1.DaemonSet(
        daemon.name,
        metadata=k8s.meta.v1.ObjectMetaArgs(name=daemon.name, namespace=NAMESPACE),
        spec=k8s.apps.v1.DaemonSetSpecArgs(
            selector=k8s.meta.v1.LabelSelectorArgs(match_labels=labels),
            template=core.PodTemplateSpecArgs(
                metadata=k8s.meta.v1.ObjectMetaArgs(labels=labels, annotations=annotations), spec=pod
            ),
        ),
        opts=provider.options(cluster, parent, [*after, *rbac]),
    )


def await_leaders(
    name: str,
    cluster: ClusterHandle,
    parent: pulumi.Resource,
    daemons: Sequence[Daemon],
    after: Sequence[pulumi.Resource],
    title: str,
) -> None:
    """Waits until each of the daemons' Leases has a holder. `title` is the cloud's name."""
    waits.Wait(
        name,
        cluster,
        parent=parent,
        depends_on=after,
        leases=[f"{NAMESPACE}/{lease}" for daemon in daemons for lease in daemon.leases],
        hint=f"Read the logs of {title}'s controllers on the control planes, in the namespace {NAMESPACE}.",
    )
