"""The tags from which the autoscaler learns what a node of an empty scale set would be like."""

from slipway.settings.azure.scalars import size_traits
from slipway.settings.nodes import parse_taint
from slipway.settings.pools import Pool

_PREFIX = "k8s.io_cluster-autoscaler_node-template"


def _key(kind: str, name: str) -> str:
    """The name of a node template tag. Slashes are escaped, because a tag's name cannot hold one."""
    return f"{_PREFIX}_{kind}_" + name.replace("_", "~2").replace("/", "_")


def node_template(name: str, pool: Pool, size: str) -> dict[str, str]:
    architecture = {"kubernetes.io/arch": "arm64" if "p" in size_traits(size) else "amd64"}
    labels = {_key("label", key): value for key, value in (pool.own_labels(name) | architecture).items()}
    taints = [parse_taint(taint) for taint in pool.taints]
    return labels | {_key("taint", taint["key"]): f"{taint.get('value', '')}:{taint['effect']}" for taint in taints}
