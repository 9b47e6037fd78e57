"""The node groups that a cloud describes to the autoscaler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pulumi
from pulumi_kubernetes.core.v1 import ContainerArgs


@dataclass(frozen=True, kw_only=True)
class NodeGroup:
    """A set of identical machines that the autoscaler can resize: a pool, or a pool's part in one zone."""

    min: int
    max: int
    id: pulumi.Input[str]
    """The cloud's name for the group."""
    owner: pulumi.Resource
    """Deleting this deletes the group's machines. Their Nodes are drained first."""
    pool: str | None = None
    """What its Nodes have in the label `slipway/node-pool`. The default is its key in `NodeGroups.groups`."""


@dataclass(frozen=True, kw_only=True)
class NodeGroups:
    """A cloud's node groups, and the configuration of the autoscaler's provider for that cloud."""

    provider: str
    """The value of the autoscaler's `--cloud-provider` flag."""
    groups: Mapping[str, NodeGroup]
    """The groups, by the names of their pools unless they set `pool`."""
    cloud_config: pulumi.Input[str] | None = None
    environment: Mapping[str, pulumi.Input[str]] = field(default_factory=dict)
    """Environment variables for all of the pod's containers. They are kept in a Secret, like `cloud_config`."""
    sidecars: Sequence[ContainerArgs] = ()
    flags: Mapping[str, str] = field(default_factory=dict)
    """More flags of the autoscaler. `autoscaler.extraArgs` overrides them."""
    ignore_label: str | None = None
    """For a provider that fails on a Node of no known group: the label with which it ignores a Node."""
    host_network: bool = False
    """For a provider that needs the metadata service, which only pods in the host's network can reach."""
    blocks_metadata: bool = False
    """Whether the user data sets `metadata_service`. The first run then warns of nodes that were made without it."""
    token_in_environment: bool = False
    """Whether the provider takes a rotated join token from BOOTSTRAP_TOKEN_ID and BOOTSTRAP_TOKEN_SECRET."""
    token_in_config: bool = False
    """Whether `cloud_config` has `TOKEN_PLACEHOLDER` for the join token, which the control planes then fill in."""
    publish_token: pulumi.Input[str] = ""
    """For any other provider: the `publish` script of `KubeadmCluster.rotate_join_token`."""

    @property
    def pools(self) -> dict[str, list[NodeGroup]]:
        """The groups of each pool."""
        pools: dict[str, list[NodeGroup]] = {}
        for key, group in self.groups.items():
            pools.setdefault(group.pool or key, []).append(group)
        return pools
