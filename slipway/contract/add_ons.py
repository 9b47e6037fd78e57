"""The inputs and outputs of the add-ons that come with a kubeadm cluster."""

from typing import Any

from pydantic import Field

from slipway.contract.base import PropertyModel
from slipway.contract.kubeadm import Access
from slipway.settings.cluster.add_ons import Dns, LocalStorage


class AddOnSpec(PropertyModel):
    cluster_id: str
    control_planes: dict[str, Access]
    waits: bool = False
    """Whether pods can run by now. They cannot if the user's own pod network is yet to come."""


class AddOnState(PropertyModel):
    workloads: list[str] = []
    """Those that `slipway status` checks, each as `kind/namespace/name`."""
    drift: str | None = None


class ClusterDnsSpec(AddOnSpec):
    settings: Dns = Field(default_factory=Dns)
    budget: bool = False
    """Whether there are enough nodes for a PodDisruptionBudget that lets each of them drain."""
    cache_addresses: list[str] = []


class ClusterDnsState(AddOnState):
    zones: list[str] = []
    """The zones of the Corefile whose servers Slipway has set. The upstreams are those of `.`."""
    scaled: bool = False
    """Whether Slipway has set the replicas."""


class Enforcer(PropertyModel):
    image: str
    images: dict[str, Any] = {}
    """The part of the ClusterConfiguration that names images."""
    has_dns_cache: bool = False


class PolicyEnforcementSpec(AddOnSpec):
    version: str
    """That of Kubernetes, whose image of kube-proxy tests each node's kernel."""
    enforcer: Enforcer | None = None
    """Without one, there is only the warning."""


class MetricsServerSpec(AddOnSpec):
    image: str


class LocalStorageSpec(AddOnSpec):
    settings: LocalStorage = Field(default_factory=LocalStorage)
    nodes: dict[str, str]
    """The fixed nodes, each with the id of its machine or an empty text."""
    autoscales: bool = False
