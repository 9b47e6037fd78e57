"""The `autoscaler` section: Kubernetes' cluster autoscaler, for pools with `min` and `max`."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from slipway.settings.core.base import Model
from slipway.settings.core.scalars import Count, Duration, Listed, seconds, spelled
from slipway.settings.core.short_forms import ShortForm
from slipway.settings.hosts import Flags
from slipway.settings.load_balancer import Image
from slipway.settings.versions import Version

Expander = Literal["least-waste", "least-nodes", "most-pods", "price", "priority", "random"]
OWN_FLAGS = ("cloud-config", "cloud-provider", "cluster-name", "namespace", "nodes")
"""Flags that follow from the rest of the stack."""
STATUS_FLAGS = ("status-config-map-name", "write-status-configmap")
TOKEN_LIFETIME = 24 * 3600
"""In seconds. A join token is replaced when half of this has passed."""
_PATCH_RELEASES = {33: 6, 34: 5, 35: 2, 36: 1}
"""The autoscaler's newest known patch release for each minor version of Kubernetes."""


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class Autoscaler(Model):
    image: Image | None = Field(None, description="By default upstream's for the cluster's minor version.")
    expander: Annotated[
        list[Annotated[Expander, spelled(*get_args(Expander))]],
        Field(min_length=1),
        Listed,
        ShortForm(_split, "string"),
    ] = Field(["least-waste"], description="How it chooses among pools. Later entries break ties.")
    scale_down_unneeded_time: Duration = Field("10m", description="How long a node is unneeded before it goes.")
    scale_down_delay_after_add: Duration = Field("10m", description="No node goes for this long after one came.")
    scale_down_delay_after_delete: Duration = Field("10s", description="Nor for this long after one went.")
    scale_down_delay_after_failure: Duration = Field("3m", description="Nor for this long after a removal failed.")
    token_revision: Annotated[Count, Field(ge=1)] = Field(
        1, description="Changing it revokes every join token at once, and issues a new one."
    )
    extra_args: Flags = Field({}, description="Other flags, as `name: value`.")
    timeout: Duration = Field("10m", description="How long it may take to start and to report every pool.")

    def image_for(self, kubernetes: str) -> str:
        minor = Version.parse(kubernetes).minor
        release = f"v1.{minor}.{_PATCH_RELEASES.get(minor, 0)}"
        return self.image or f"registry.k8s.io/autoscaling/cluster-autoscaler:{release}"

    @property
    def flags(self) -> dict[str, str]:
        """The flags that come from settings. Durations are in seconds, because Go has no unit for days."""
        timers = (name for name in Autoscaler.model_fields if name.startswith("scale_down"))
        return {"expander": ",".join(self.expander)} | {
            name.replace("_", "-"): f"{seconds(getattr(self, name))}s" for name in timers
        }
