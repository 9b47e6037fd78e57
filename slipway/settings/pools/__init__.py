"""The `pools` section: groups of identical nodes."""

from typing import Annotated

from pydantic import Field

from slipway.settings.cloud_options import CloudOptions
from slipway.settings.core.scalars import Count, Listed, Word
from slipway.settings.hosts import HostSettings
from slipway.settings.icp import HostGroups
from slipway.settings.nodes import Labels, Node, NodeOptions, Role, Size, Taints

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
    role: Role = Field("worker", description="What a counted pool's nodes do.")
    host_groups: HostGroups = Field([], description="With `icp`, in place of `role`; by default `worker`.")
    size: Size | None = Field(None, description="The machines' size. Changing it replaces a counted pool's nodes.")
    labels: Labels = Field({}, description="Node labels.")
    taints: Taints = Field([], description="Node taints, as `key=value:Effect`.")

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
        inherited = {*HostSettings.model_fields, *NodeOptions.model_fields}
        shared = (Node.model_fields.keys() & Pool.model_fields.keys()) - inherited
        node = Node(**{name: getattr(self, name) for name in shared})
        node = node.model_copy(update=self.host_settings | dict(self.options))
        return {name: node for name in self.names(pool) if name not in self.exclude}
