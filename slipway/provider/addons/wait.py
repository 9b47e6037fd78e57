"""The Wait resource: it waits for objects to be ready, and on a timeout lists those that are not."""

from collections.abc import AsyncIterator
from typing import Any

from slipway.contract import properties
from slipway.contract.base import PropertyModel
from slipway.contract.cluster_api import WaitSpec
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.maps import lookup
from slipway.provider.addons import kube, readiness
from slipway.provider.addons.autoscaler import status
from slipway.provider.runtime.handler import Handler, Operation
from slipway.settings.core.scalars import seconds


async def _admission(api: kube.Kube, sample: dict[str, Any]) -> str | None:
    root = f"/{'apis' if '/' in sample['apiVersion'] else 'api'}/{sample['apiVersion']}"
    served = (await api.get(root) or {}).get("resources", [])
    kind = next((each for each in served if each["kind"] == sample["kind"] and "/" not in each["name"]), None)
    if kind is None:
        return "is not served"
    if kind["namespaced"]:
        root += f"/namespaces/{sample['metadata'].get('namespace', 'default')}"
    try:
        await api.request("POST", f"{root}/{kind['name']}", sample, dryRun="All")
    except kube.RefusedError as error:
        # A denial or a conflict is a verdict too. Whether the real object is sound shows when it is created.
        if error.status in (401, 404, 429) or error.status >= 500:
            return f"is not accepted: {error.cause}"
    return None


async def _verdicts(api: kube.Kube, spec: WaitSpec) -> AsyncIterator[tuple[str, str | None]]:
    for name in spec.crds:
        live = await api.get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
        yield f"the CRD {name}", readiness.condition(live, "Established")
    for name in spec.api_services:
        live = await api.get(f"/apis/apiregistration.k8s.io/v1/apiservices/{name}")
        yield f"the APIService {name}", readiness.condition(live, "Available")
    for each in spec.workloads:
        live = await api.get(f"/apis/apps/v1/namespaces/{each.namespace}/{each.kind.lower()}s/{each.name}")
        yield f"the {each.kind} {each.namespace}/{each.name}", readiness.rollout(live)
    for lease in spec.leases:
        live = await api.get(f"/apis/coordination.k8s.io/v1/namespaces/{lease.replace('/', '/leases/')}")
        yield f"the Lease {lease}", None if lookup(live or {}, "spec.holderIdentity") else "has no holder"
    for sample in spec.admits:
        yield f"the kind {sample['kind']}", await _admission(api, sample)
    if wanted := spec.nodes:
        live = (await api.request("GET", "/api/v1/nodes", labelSelector=wanted.selector))["items"]
        lacking = readiness.nodes(live, count=wanted.count, ready=wanted.ready, names=wanted.names)
        yield f"nodes with {wanted.selector}:" if wanted.selector else "nodes:", lacking
    if spec.node_groups:
        yield "the autoscaler", await status.verdict(api, spec.node_groups)


class Wait(Handler[WaitSpec, PropertyModel]):
    spec, state = WaitSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        watched = (
            "clusterId",
            "crds",
            "apiServices",
            "workloads",
            "admits",
            "nodes",
            "nodeGroups",
            "leases",
            "triggers",
        )
        # Fewer nodes are nothing to wait for, and a node's removal should preview as that alone.
        before, after = (lookup(each, "nodes.names") for each in (olds, news))
        if isinstance(before, list) and isinstance(after, list) and {*after} <= {*before}:
            olds = {**olds, "nodes": {**olds["nodes"], "names": after}}
        return properties.changes(olds, news, watched)

    async def create(self, op: Operation, spec: WaitSpec) -> PropertyModel:
        with kube.Kube(spec.kubeconfig) as api:
            shown: list[str] = []
            async for _ in retry.poll(seconds(spec.timeout)):
                try:
                    lacking = [f"{what} {verdict}" async for what, verdict in _verdicts(api, spec) if verdict]
                except (kube.NoAnswerError, kube.RefusedError) as error:
                    if isinstance(error, kube.RefusedError) and error.status in (400, 401, 403):
                        raise
                    lacking = [error.cause]
                if not lacking:
                    return PropertyModel()
                if lacking != shown:
                    await op.log("status", f"waiting: {lacking[0]}")
                    shown = lacking
        raise SlipwayError(
            "\n".join([f"Still waiting after {spec.timeout}:", *(f"  {line}" for line in shown)]),
            f"{spec.hint}\nMend the cause, and run `pulumi up` again.".strip(),
        )

    async def update(self, op: Operation, spec: WaitSpec, state: PropertyModel, old: WaitSpec) -> PropertyModel:
        # A node that has died since it was waited for must not block every later edit of the roster.
        if spec.nodes and old.nodes:
            fresh = spec.nodes.model_copy(update={"names": sorted({*spec.nodes.names} - {*old.nodes.names})})
            spec = spec.model_copy(update={"nodes": fresh})
        return await self.create(op, spec)
