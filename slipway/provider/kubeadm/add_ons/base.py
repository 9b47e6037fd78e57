"""What the add-ons' handlers share: applying a set of objects, waiting for its pods, finding drift and removing it."""

import asyncio
import contextlib
import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import TypeVar

from slipway.contract import properties
from slipway.contract.add_ons import AddOnSpec, AddOnState
from slipway.contract.properties import UNKNOWN, Change, Properties
from slipway.errors import SlipwayError
from slipway.host import retry, timeouts
from slipway.host.remote import ScriptError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.add_ons import manifests
from slipway.provider.kubeadm.add_ons.manifests import Object
from slipway.provider.kubeadm.decide import drift
from slipway.provider.kubeadm.decide.drift import UNFINISHED_UPDATE, Drift
from slipway.provider.kubeadm.decide.network_check import Pod
from slipway.provider.kubeadm.decide.object_drift import as_list
from slipway.provider.kubeadm.inventory import refresh
from slipway.provider.runtime.handler import Handler, Operation, UnfinishedError

Spec = TypeVar("Spec", bound=AddOnSpec)
State = TypeVar("State", bound=AddOnState)
Live = Mapping[str, Object]
"""Objects as the cluster has them, by `manifests.title`."""
FIELD_MANAGER = "--field-manager=slipway-add-ons"


async def items(api: Api, *arguments: str, stdin: str = "") -> list[Object]:
    output = await api.kubectl("get", *arguments, "--ignore-not-found", "--output=json", stdin=stdin)
    found = json.loads(output) if output.strip() else {"items": []}
    return list(found.get("items", [found]))


async def look_up(api: Api, objects: Iterable[Object]) -> Live:
    found = await items(api, "--filename=-", stdin=as_list(map(manifests.reference, objects)))
    return {manifests.title(each): each for each in found}


async def remove(api: Api, objects: list[Object]) -> None:
    """Deletes them in the reverse order of their creation."""
    if objects:
        listed = as_list(map(manifests.reference, reversed(objects)))
        await api.kubectl("delete", "--filename=-", "--ignore-not-found", "--wait=false", stdin=listed)


def _run(objects: list[Object]) -> list[Object]:
    """The objects that run pods."""
    return [each for each in objects if each["kind"] in ("DaemonSet", "Deployment")]


def _has_rolled_out(live: Object, absent_nodes: int) -> bool:
    status = live.get("status", {})
    if status.get("observedGeneration", -1) < live["metadata"]["generation"]:
        return False
    if live["kind"] == "DaemonSet":
        done = min(status.get(key, 0) for key in ("numberReady", "updatedNumberScheduled"))
        return bool(done >= status["desiredNumberScheduled"] - absent_nodes)
    return all(
        status.get(key, 0) == live["spec"]["replicas"] for key in ("replicas", "updatedReplicas", "readyReplicas")
    )


async def await_pods(op: Operation, api: Api, workload: Object, *, patient: bool = True) -> None:
    """Waits for a workload's pods on the Ready nodes. Unless it is `patient`, the first failed start ends the wait."""
    title, metadata = manifests.title(workload), workload["metadata"]
    await op.step(f"waiting for the pods of {title}")
    where = f"--namespace={metadata['namespace']}", f"--selector=k8s-app={metadata['labels']['k8s-app']}"
    absent = {name for name, node in (await api.nodes()).items() if not node.ready}
    reasons: dict[str, str] = {}
    async for _ in retry.poll(300 if patient else 120, pause=2):
        found = await items(api, f"{workload['kind'].lower()}s,pods", *where)
        if any(_has_rolled_out(each, len(absent)) for each in found if manifests.title(each) == title):
            return
        pods = [each for each in found if each["kind"] == "Pod" and "deletionTimestamp" not in each["metadata"]]
        reasons = {node: why for node, why in map(_why_waiting, pods) if why and node not in absent}
        if not patient and any("BackOff" in why for why in reasons.values()):
            break
    shown = [f"{node or 'no node'}: {why}" for node, why in sorted(reasons.items())[:5]]
    raise SlipwayError(
        "\n".join([f"not all pods of {title} are ready", *shown]),
        f"See `kubectl describe pods {' '.join(where)}`. If nodes cannot pull its image, "
        "add the registry to cluster.mirrors.registries, or set the add-on's `image`.",
    )


def _why_waiting(live: Object) -> tuple[str, str]:
    pod = Pod.parse(live)
    for each in live["status"].get("initContainerStatuses", ()):
        if reason := each["state"].get("waiting", {}).get("reason"):
            return pod.node, f"{reason} in the init container {each['name']}"
    return pod.node, pod.not_ready_reason


class AddOn(Handler[Spec, State]):
    """A set of objects. One that the cluster has from somebody else is never changed or deleted."""

    title: str
    setting: str
    watched: tuple[str, ...]
    """The inputs whose change is an update."""

    @abstractmethod
    def objects(self, spec: Spec) -> list[Object]:
        """All that it may have, in the order of their creation."""

    async def wanted(self, api: Api, spec: Spec, live: Live) -> list[Object]:
        """Those of `objects` that this cluster gets, with whatever they take from it."""
        return self.objects(spec)

    async def finish(self, op: Operation, api: Api, spec: Spec, state: State, applied: list[Object]) -> None:
        """What follows the applying of the objects."""
        for each in _run(applied) if spec.waits else ():
            await await_pods(op, api, each)

    async def differences(self, api: Api, spec: Spec, state: State) -> list[str]:
        live = await look_up(api, self.objects(spec))
        wanted = {manifests.title(each): each for each in await self.wanted(api, spec, live)}
        return [
            *(f"{title} is missing" for title in wanted if title not in live),
            *(f"{title} differs" for title, each in wanted.items() if not manifests.holds(live.get(title, each), each)),
            *(f"{title} is not needed" for title in live if title not in wanted and manifests.is_ours(live[title])),
        ]

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        # An archive holds the objects of its own day.
        restored = [Change(("clusterId",))] if op.session.restoring else []
        return (properties.changes(olds, news, self.watched) or restored) + properties.drift(state)

    async def preview(self, op: Operation, api: Api, spec: Spec) -> None:
        """Refuses or warns of what only the running cluster shows."""
        await self._plan(api, spec)

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        await self.preview_update(op, news)
        return {}

    async def preview_update(self, op: Operation, news: Properties) -> None:
        known = {name: each for name, each in news["controlPlanes"].items() if UNKNOWN not in str(each)}
        if news["clusterId"] == UNKNOWN or not known or op.session.restoring:
            return
        spec = self.spec.model_validate(news | {"controlPlanes": known})
        # A preview must also work from a computer that does not reach the hosts.
        with contextlib.suppress(apis.NoApiServerError, ScriptError, TimeoutError):
            async with asyncio.timeout(timeouts.stretched(15)):
                await self.preview(op, await apis.find(op, spec.cluster_id, spec.control_planes, wait=0), spec)

    async def _plan(self, api: Api, spec: Spec) -> tuple[list[Object], list[Object]]:
        """Returns the objects to apply, and those to delete."""
        live = await look_up(api, self.objects(spec))
        wanted = {manifests.title(each): each for each in await self.wanted(api, spec, live)}
        if others := [title for title in wanted if title in live and not manifests.is_ours(live[title])]:
            raise SlipwayError(
                f"{self.setting} would take over {others[-1]}, which something else has installed",
                f"To keep that installation, remove {self.setting}. To replace it, first uninstall it. "
                "If it is in `charts` or `manifests`, remove it there in a `pulumi up` of its own.",
            )
        unwanted = [each for title, each in live.items() if title not in wanted and manifests.is_ours(each)]
        return list(wanted.values()), unwanted + self.replaced(wanted, live)

    def replaced(self, wanted: Live, live: Live) -> list[Object]:
        """The objects that must be deleted before they can change."""
        return []

    def after(self, spec: Spec, earlier: State | None = None) -> State:
        """The state once `spec` is applied. With the `earlier` state, the applying has failed."""
        return self.state(drift=UNFINISHED_UPDATE if earlier else None)

    async def create(self, op: Operation, spec: Spec) -> State:
        return await self.update(op, spec, self.state(), spec)

    async def update(self, op: Operation, spec: Spec, state: State, old: Spec) -> State:
        await op.step(f"applying {self.title}")
        api = await apis.find(op, spec.cluster_id, spec.control_planes)
        wanted, unwanted = await self._plan(api, spec)
        try:
            await remove(api, unwanted)
            if wanted:
                flags = ("--server-side", FIELD_MANAGER, "--force-conflicts", "--validate=false")
                await api.kubectl("apply", *flags, "--filename=-", stdin=as_list(wanted))
            await self.finish(op, api, spec, state, wanted)
        except SlipwayError as error:
            raise UnfinishedError(error, self.after(spec, state)) from None
        workloads = ["{kind}/{namespace}/{name}".format(kind=each["kind"], **each["metadata"]) for each in _run(wanted)]
        return self.after(spec).model_copy(update={"workloads": workloads})

    async def read(self, op: Operation, spec: Spec, state: State) -> State:
        if state.drift == UNFINISHED_UPDATE:
            return state
        try:
            api = await refresh.api(op, spec.cluster_id, spec.control_planes)
            found = [Drift(text) for text in await self.differences(api, spec, state)]
        except SlipwayError as error:
            await op.warn(f"Cannot check {self.title}, which stays in state as it was: {error.cause}")
            return state
        for text in drift.warnings("The cluster", found):
            await op.warn(text)
        return state.model_copy(update={"drift": drift.summary(found)})

    async def delete(self, op: Operation, spec: Spec, state: State) -> None:
        await op.step(f"removing {self.title}")
        api = await apis.find(op, spec.cluster_id, spec.control_planes)
        live = await look_up(api, self.objects(spec))
        # A namespace may hold what others have put there.
        await remove(api, [each for each in live.values() if manifests.is_ours(each) and each["kind"] != "Namespace"])
        await self.removed(op, api, spec, state)

    async def removed(self, op: Operation, api: Api, spec: Spec, state: State) -> None:
        """What follows the deletion of the objects."""
