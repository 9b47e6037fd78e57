"""The `pools` section: groups of nodes that share their settings."""

from typing import Annotated

from pydantic import Field

from slipway.settings.cloud_options import CloudOptions
from slipway.settings.core.layers import Layered
from slipway.settings.core.scalars import Asn, Count, Listed, Word
from slipway.settings.hosts import HostSettings
from slipway.settings.icp import HostGroups
from slipway.settings.nodes import Labels, Node, NodeOptions, Role, Size, Taints, merged_taints
from slipway.settings.ssh import NodeSsh, Ssh

POOL_LABEL = "slipway/node-pool"
AUTOSCALED = {"slipway/autoscaled": "true"}
"""Nodes that the autoscaler made have this label, and `POOL_LABEL` with their pool's name."""
METADATA_BLOCKED = "slipway/metadata-blocked"
"""The label of an autoscaled node whose pods cannot reach the metadata service. Those of release 0.1.0 lack it."""

_Amount = Annotated[Count, Field(ge=0, le=5000)]


class Pool(CloudOptions, HostSettings, NodeOptions):
    count: _Amount | None = Field(None, description="Stands for the nodes `NAME-1` to `NAME-count`.")
    exclude: Annotated[list[Word], Listed] = Field([], description="Nodes of a counted pool to leave out, by name.")
    min: _Amount | None = Field(None, description="The fewest nodes that the autoscaler keeps; by default 0.")
    max: _Amount | None = Field(None, description="In place of `count`: the most nodes that the autoscaler makes.")
    role: Role = Field("worker", description="What its nodes do.")
    host_groups: HostGroups = Field([], description="With `icp`, in place of `role`; by default `worker`.")
    size: Size | None = Field(None, description="The machines' size. Changing it replaces a counted pool's nodes.")
    labels: Labels = Field({}, description="Node labels.")
    taints: Taints = Field([], description="Node taints, as `key=value:Effect`.")
    schedulable: bool = Field(False, description="Lets its control planes run workloads.")
    ssh: Ssh = Field(default_factory=Ssh, description="Overrides the `ssh` section for its nodes.")
    asn: Asn | None = Field(None, description="Its nodes' AS number; by default `bgp.asn`.")

    @property
    def is_autoscaled(self) -> bool:
        return self.max is not None and self.count is None

    def own_labels(self, pool: str) -> dict[str, str]:
        """The labels that an autoscaled node registers with."""
        return {**self.labels, **AUTOSCALED, POOL_LABEL: pool}

    def names(self, pool: str) -> list[str]:
        """The names of a counted pool's nodes, including the excluded ones."""
        return [f"{pool}-{number}" for number in range(1, (self.count or 0) + 1)]

    def nodes(self, pool: str) -> dict[str, Node]:
        """The nodes of a counted pool."""
        node = self.member(Node(pool=pool))
        return {name: node for name in self.names(pool) if name not in self.exclude}

    def member(self, own: Node) -> Node:
        """A node of this pool: its `own` settings merged over the pool's.

        Entries that are disabled stay, since they must also leave out those of the cluster.
        """
        update: dict[str, object] = {}
        for name in Node.model_fields.keys() & Pool.model_fields.keys():
            wide, narrow = getattr(self, name), getattr(own, name)
            if name not in own.model_fields_set:
                update[name] = wide
            elif isinstance(wide, Layered):
                update[name] = Layered.under(wide, narrow)
            elif isinstance(wide, dict):
                update[name] = wide | narrow
        update |= {"taints": merged_taints(self.taints, own.taints), "ssh": _ssh(self.ssh, own.ssh)}
        node = own.model_copy(update=update)
        # It keeps one default runtime.
        runtimes = node.containerd.runtimes | self.containerd.under(own.containerd).runtimes
        return node.model_copy(update={"containerd": node.containerd.model_copy(update={"runtimes": runtimes})})


def _ssh(wide: Ssh, narrow: NodeSsh) -> NodeSsh:
    """A key and its passphrase are inherited together."""
    own_key = ("private_key", "private_key_file", "passphrase") if narrow.private_key or narrow.private_key_file else ()
    inherited = {name: value for name, value in wide if value is not None and getattr(narrow, name) is None}
    return narrow.model_copy(update={name: value for name, value in inherited.items() if name not in own_key})
