"""The kubeconfig, identity and networks of a cluster, which is all that an add-on needs of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pulumi


@dataclass(frozen=True, kw_only=True, eq=False)
class ClusterHandle:
    """What add-ons need to know about a cluster: its kubeconfig, its id and its networks.

    `KubeadmCluster` and `ExistingCluster` each have one. Create your own for a cluster that another provider builds.
    """

    name: str = "cluster"
    """The Pulumi name of the providers that the add-ons share. Give all add-ons the same handle object."""
    kubeconfig: pulumi.Input[str]
    """The text of an administrator's kubeconfig."""
    identity: pulumi.Input[str]
    """An id that never changes, even when the kubeconfig does. It is the kubernetes provider's `cluster_identifier`."""
    pod_cidr: str | None = None
    """The IPv4 pod network, if it is known."""
    service_cidr: str | None = None
    """The IPv4 Service network, if it is known."""
    pod_cidr_ipv6: str | None = None
    """The IPv6 pod network of a dual-stack cluster."""
    service_cidr_ipv6: str | None = None
    """The IPv6 Service network of a dual-stack cluster."""
    endpoint: pulumi.Input[str] | None = None
    """The `host:port` at which nodes reach the API server."""
    api_servers: pulumi.Input[Sequence[str]] = ()
    """If `endpoint` is each node's local proxy, the `address:port` of the API servers behind it."""
    authority_hash: pulumi.Input[str] | None = None
    """The hash of the cluster's CA, as `kubeadm join --discovery-token-ca-cert-hash` takes it."""
    nodes: Sequence[pulumi.Resource] = ()
    """The resources that must exist before pods can run."""
    owner: pulumi.Resource | None = None
    """The resource whose deletion erases the whole cluster. Add-ons use it as their `deleted_with`."""
