"""Waiting, with a deadline, for what an add-on needs of a cluster."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import pulumi

from slipway.components import resources
from slipway.components.cluster import api_resource
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.plugin import Args
from slipway.contract.cluster_api import Nodes, ReportedGroup, WaitSpec, Workload


def workload(
    kind: Literal["DaemonSet", "Deployment", "StatefulSet"], namespace: pulumi.Input[str], name: pulumi.Input[str]
) -> Args[Workload]:
    return Args(Workload, kind=kind, namespace=namespace, name=name)


def nodes(selector: str = "", *, count: int = 1, ready: bool = False, names: Sequence[str] = ()) -> Args[Nodes]:
    """At least `count` nodes that match a label selector, as kubectl takes it, with all of `names` among them."""
    return Args(Nodes, selector=selector, count=count, ready=ready, names=sorted(names))


class Wait(resources.Wait):
    """Is created once everything named holds. It waits again when that, or `triggers`, changes.

    `crds` are established, `api_services` available, and `workloads` rolled out. Each object of `admits` is
    created as a dry run until the API gives a verdict on it, which proves that its webhooks answer.
    The cluster autoscaler reports each of `node_groups`, and each of `leases`, as `namespace/name`, has a holder.
    `hint` tells the user what to look at if time runs out.
    """

    def __init__(
        self,
        name: str,
        cluster: ClusterHandle,
        *,
        parent: pulumi.Resource | None,
        depends_on: Sequence[pulumi.Resource] = (),
        crds: Sequence[str] = (),
        api_services: Sequence[str] = (),
        workloads: Sequence[Args[Workload]] = (),
        admits: Sequence[Mapping[str, Any]] = (),
        nodes: Args[Nodes] | None = None,
        node_groups: Sequence[Args[ReportedGroup]] = (),
        leases: Sequence[str] = (),
        triggers: Any = None,
        timeout: str = "10m",
        hint: str = "",
    ) -> None:
        args = Args(
            WaitSpec,
            **api_resource.access(cluster),
            crds=sorted(crds) or None,
            api_services=sorted(api_services) or None,
            workloads=workloads or None,
            admits=admits or None,
            nodes=nodes,
            node_groups=node_groups or None,
            leases=sorted(leases) or None,
            triggers=triggers,
            timeout=timeout,
            hint=hint,
        )
        super().__init__(name, args, api_resource.options(cluster, parent, depends_on))
