"""The provider through which add-ons reach a cluster, and the options that their resources take."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from slipway.components.cluster.handle import ClusterHandle


@functools.cache
def kubernetes(cluster: ClusterHandle) -> k8s.Provider:
    """One for each cluster. It follows the nodes, and so does everything that uses it.

    Under `cluster_identifier` a new kubeconfig is an update. Otherwise it could replace every object.
    """
    return _provider(cluster, cluster.name)


@functools.cache
def applying(cluster: ClusterHandle) -> k8s.Provider:
    """For users' manifests. Like `kubectl apply`, it takes over an object that exists."""
    return _provider(cluster, f"{cluster.name}-manifests", upsert_existing_objects=True)


def _provider(cluster: ClusterHandle, name: str, **more: Any) -> k8s.Provider:
    return k8s.Provider(
        name,
        kubeconfig=pulumi.Output.secret(cluster.kubeconfig),
        cluster_identifier=cluster.identity,
        # Otherwise a change of data deletes the object first, and pods that read it fail meanwhile.
        enable_config_map_mutable=True,
        enable_secret_mutable=True,
        opts=pulumi.ResourceOptions(depends_on=list(cluster.nodes)),
        **more,
    )


def options(
    cluster: ClusterHandle,
    parent: pulumi.Resource,
    depends_on: Sequence[pulumi.Resource] = (),
    *,
    through: Callable[[ClusterHandle], k8s.Provider] = kubernetes,
    **more: Any,
) -> pulumi.ResourceOptions:
    """For an object or a release in the cluster. A destroy of the whole cluster does not delete it first."""
    return pulumi.ResourceOptions(
        parent=parent, provider=through(cluster), depends_on=list(depends_on), deleted_with=cluster.owner, **more
    )
