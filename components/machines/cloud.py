"""What a stack asks of a cloud. Each cloud has a package beside this file, and a row in `slipway.features`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pulumi

from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.machine import Machine
from slipway.components.network.peering import AddressPool, BgpTopology
from slipway.settings.cluster import Cluster
from slipway.settings.nodes import Node

if TYPE_CHECKING:
    from slipway.components.autoscaler import NodeGroups
    from slipway.components.cluster.kubeadm import KubeadmCluster


@dataclass(frozen=True, kw_only=True)
class Infrastructure:
    """The machines for a kubeadm cluster, and its settings adjusted to those machines."""

    machines: Sequence[Machine]
    cluster: Cluster
    nodes: Mapping[str, Node]
    endpoint: pulumi.Input[str] | None = None
    announce_endpoint: bool = False
    hold_endpoint: bool = False
    external_endpoint: pulumi.Input[str] | None = None
    parts: Sequence[pulumi.Resource] = field(default_factory=list)
    outputs: Mapping[str, object] = field(default_factory=dict)
    """More outputs of the stack."""


class Cloud(ABC):
    parts: list[pulumi.Resource]
    """All resources that the cloud has declared so far."""
    pools: Mapping[str, AddressPool]
    """The stack's LoadBalancer addresses, with those that it reserves."""
    metadata_service: Sequence[str]
    """Each `host:port` of its metadata service, as its machines and its user data name them."""

    @abstractmethod
    def provision(self, cluster: Cluster) -> Infrastructure: ...

    @abstractmethod
    def bgp_topology(self) -> BgpTopology | pulumi.Output[BgpTopology]:
        """An output defers the add-ons until it resolves, so return one only if needed. Previews must know it too."""

    @abstractmethod
    def controller(self, cluster: ClusterHandle) -> pulumi.Resource:
        """Declares the cloud controller manager. Nodes accept no ordinary pod until it runs."""

    @abstractmethod
    def node_groups(self, cluster: ClusterHandle) -> "NodeGroups": ...

    def maintain(self, cluster: "KubeadmCluster", after: Sequence[pulumi.Resource]) -> Sequence[pulumi.Resource]:
        """Declares work on the running cluster's machines. It follows the add-ons, and the destroy guard covers it."""
        return ()

    def finish(self, cluster: ClusterHandle, after: Sequence[pulumi.Resource]) -> None:  # noqa: B027
        """Declares what must follow all other resources, and so is the first that a destroy deletes."""


def with_cloud_provider(cluster: Cluster) -> Cluster:
    """Returns the settings with `--cloud-provider=external`, so that the cloud's controller initialises each Node."""
    flags = {**cluster.kubelet.extra_args, "cloud-provider": "external"}
    return cluster.model_copy(update={"kubelet": cluster.kubelet.model_copy(update={"extra_args": flags})})
