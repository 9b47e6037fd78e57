"""Lists autoscaled Nodes, and marks those whose pool is being removed."""

from slipway.provider.addons import kube
from slipway.provider.kubeadm.decide.labels_taints import OWNED
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts

REMOVED = "slipway/pool-removed"


async def select(api: kube.Kube, selector: str) -> list[NodeFacts]:
    """Leaves out fixed nodes, to which a stack may give a pool's label so that one selector fits both."""
    listed = await api.request("GET", "/api/v1/nodes", labelSelector=selector)
    return [node for node in map(NodeFacts.parse, listed["items"]) if OWNED not in node.annotations]


async def retire(api: kube.Kube, node: NodeFacts, ignore_label: str | None) -> None:
    """Cordons a Node, and gives it the label with which the autoscaler ignores it."""
    if not (REMOVED in node.labels and node.cordoned):
        await _mark(api, node, ignore_label, removed=True)


async def reinstate(api: kube.Kube, node: NodeFacts, ignore_label: str | None) -> None:
    """Undoes `retire`, for a pool that was put back before its nodes were gone."""
    if REMOVED in node.labels:
        await _mark(api, node, ignore_label, removed=False)


async def _mark(api: kube.Kube, node: NodeFacts, ignore_label: str | None, *, removed: bool) -> None:
    labels = dict.fromkeys(filter(None, [REMOVED, ignore_label]), "true" if removed else None)
    patch = {"metadata": {"labels": labels}, "spec": {"unschedulable": removed}}
    await unless_gone(api, "PATCH", node, patch)


async def unless_gone(api: kube.Kube, method: str, node: NodeFacts, patch: object = None) -> None:
    """The autoscaler or the cloud controller may delete a Node at any time."""
    try:
        await api.request(method, f"/api/v1/nodes/{node.name}", patch, "application/merge-patch+json")
    except kube.RefusedError as error:
        if error.status != 404:
            raise
