"""The inputs and outputs of the LocalProxy resource."""

from slipway.contract.base import PropertyModel
from slipway.contract.kubeadm import Access


class LocalProxySpec(PropertyModel):
    cluster_id: str
    control_planes: dict[str, Access]
    servers: list[str]
    """The `address:port` of each API server."""
    nodes: dict[str, Access] = {}
    """Every node that is not in maintenance. It is not stored."""


class LocalProxyState(PropertyModel):
    drift: str | None = None
