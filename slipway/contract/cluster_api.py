"""The inputs and outputs of the resources that connect to a cluster's API and wait for its objects."""

from typing import Any, Literal

from pydantic import Field

from slipway.contract.base import ApiSpec, PropertyModel


class ConnectionSpec(PropertyModel):
    kubeconfig: str = Field(repr=False)


class Workload(PropertyModel):
    kind: Literal["DaemonSet", "Deployment", "StatefulSet"]
    namespace: str
    name: str


class Nodes(PropertyModel):
    selector: str = ""
    count: int = 1
    ready: bool = False
    names: list[str] = []


class ReportedGroup(PropertyModel):
    id: str
    min: int
    max: int


class WaitSpec(ApiSpec):
    crds: list[str] = []
    api_services: list[str] = []
    workloads: list[Workload] = []
    admits: list[dict[str, Any]] = []
    nodes: Nodes | None = None
    node_groups: list[ReportedGroup] = []
    """The cluster autoscaler reports each of these."""
    leases: list[str] = []
    """Each of these, as `namespace/name`, has a holder."""
    triggers: Any = None
    """When this changes, the resource waits again."""
    timeout: str = "10m"
    hint: str = ""
