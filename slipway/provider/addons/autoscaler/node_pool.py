"""The NodePool resource: one pool's autoscaled Nodes. It checks their version skew, and drains them when deleted."""

from typing import Any

from slipway.contract import properties
from slipway.contract.autoscaler import NodePoolSpec
from slipway.contract.base import PropertyModel
from slipway.contract.properties import Change, Properties, is_known
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.provider.addons import kube
from slipway.provider.addons.autoscaler import nodes
from slipway.provider.kubeadm.decide import update_validation
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.runtime.handler import Handler, Operation
from slipway.settings.core.scalars import seconds
from slipway.settings.pools import POOL_LABEL


async def _members(api: kube.Kube, spec: NodePoolSpec) -> list[NodeFacts]:
    members = await nodes.select(api, f"{POOL_LABEL}={spec.name}")
    return [node for node in members if node.name.startswith(spec.name_prefix)]


async def _retire_members(api: kube.Kube, spec: NodePoolSpec) -> list[NodeFacts]:
    """Retires all at once, so that no pod moves to a node that is about to go."""
    members = await _members(api, spec)
    for node in members:
        await nodes.retire(api, node, spec.ignore_label)
    return members


def _must_leave(pod: dict[str, Any]) -> bool:
    stays = any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", []))
    return not stays and pod["status"].get("phase") not in ("Succeeded", "Failed")


async def _drain(api: kube.Kube, spec: NodePoolSpec, node: str) -> None:
    async for _ in retry.poll(seconds(spec.drain_timeout), pause=2):
        await _retire_members(api, spec)  # a machine that was booting may have joined by now
        pods = (await api.request("GET", "/api/v1/pods", fieldSelector=f"spec.nodeName={node}"))["items"]
        left = [(pod["metadata"]["namespace"], pod["metadata"]["name"]) for pod in pods if _must_leave(pod)]
        if not left:
            return
        for namespace, name in left:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            try:
                await api.request("POST", f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)
            except kube.RefusedError as error:
                if error.status not in (404, 429):  # 429 is a disruption budget
                    raise
    raise SlipwayError(
        f"After {spec.drain_timeout}, {node} still runs {', '.join(map('/'.join, left))}.",
        "Make room for them or loosen their disruption budget, and run `pulumi up` again.",
    )


class NodePool(Handler[NodePoolSpec, PropertyModel]):
    spec, state = NodePoolSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["version"])

    async def preview_update(self, op: Operation, news: Properties) -> None:
        """The Cluster makes the same check before it upgrades. This one is in time for the preview."""
        if is_known(news["kubeconfig"]):
            spec = NodePoolSpec.model_validate(news)
            with kube.Kube(spec.kubeconfig) as api:
                update_validation.check_skew(await _members(api, spec), spec.version)

    async def create(self, op: Operation, spec: NodePoolSpec) -> PropertyModel:
        return PropertyModel()

    async def delete(self, op: Operation, spec: NodePoolSpec, state: PropertyModel) -> None:
        with kube.Kube(spec.kubeconfig) as api:
            done: set[str] = set()
            while left := [node for node in await _retire_members(api, spec) if node.name not in done]:
                node = left[0]
                await op.step(f"draining {node.name}")
                if node.alive:
                    await _drain(api, spec, node.name)
                await nodes.unless_gone(api, "DELETE", node)
                done.add(node.name)
