"""The RuntimeClasses of `containerd.runtimes`. They are made over SSH, so the API may be private."""

import json
from typing import Any

from slipway.contract import properties
from slipway.contract.kubeadm import RuntimeClass, RuntimeClassesSpec, RuntimeClassesState
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.runtime.handler import Handler, Operation, UnfinishedError
from slipway.settings.hosts.containerd import label_of

_OURS = {"slipway/runtime-class": "true"}


def _object(name: str, terms: RuntimeClass) -> dict[str, Any]:
    return {
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": name, "labels": _OURS},
        "handler": name,
        "scheduling": {"nodeSelector": {label_of(name): "true"}},
        **({"overhead": {"podFixed": terms.overhead}} if terms.overhead else {}),
    }


async def _present(api: apis.Api) -> dict[str, dict[str, Any]]:
    items = json.loads(await api.kubectl("get", "runtimeclasses", "--output=json"))["items"]
    return {each["metadata"]["name"]: each for each in items}


def _is_ours(live: dict[str, Any]) -> bool:
    return bool(_OURS.items() <= live["metadata"].get("labels", {}).items())


def _comparable(live: dict[str, Any]) -> object:
    """Returns the fields to compare. The overhead's amounts are left out, since the API server normalises them."""
    selector = live.get("scheduling", {}).get("nodeSelector")
    return live["handler"], selector, sorted(live.get("overhead", {}).get("podFixed", {}))


async def _apply(op: Operation, spec: RuntimeClassesSpec, classes: dict[str, RuntimeClass]) -> None:
    api = await apis.find(op, spec.cluster_id, spec.control_planes)
    wanted = {name: _object(name, terms) for name, terms in classes.items()}
    for name, live in (await _present(api)).items():
        if _is_ours(live) and live["handler"] != wanted.get(name, {}).get("handler"):
            await api.kubectl("delete", "runtimeclass", name, "--ignore-not-found")
        elif not _is_ours(live) and name in wanted:
            del wanted[name]
            await op.warn(
                f"The RuntimeClass {name} is not Slipway's, and stays as it is. Its pods may go to any node.\n"
                "Delete it and run `pulumi up --refresh`, or set `runtimeClass: false` for that runtime."
            )
    if wanted:
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(wanted.values())})
        await api.apply(listed)


class RuntimeClasses(Handler[RuntimeClassesSpec, RuntimeClassesState]):
    spec, state = RuntimeClassesSpec, RuntimeClassesState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        # An archive holds the classes of its own day.
        restored = [Change(("classes",))] if op.session.restoring else []
        return (properties.changes(olds, news, ["classes"]) or restored) + properties.drift(state)

    async def create(self, op: Operation, spec: RuntimeClassesSpec) -> RuntimeClassesState:
        await op.step("applying the RuntimeClasses")
        try:
            await _apply(op, spec, spec.classes)
        except SlipwayError as error:
            raise UnfinishedError(error, RuntimeClassesState(drift="an update did not finish")) from None
        return RuntimeClassesState()

    async def update(
        self, op: Operation, spec: RuntimeClassesSpec, state: RuntimeClassesState, old: RuntimeClassesSpec
    ) -> RuntimeClassesState:
        return await self.create(op, spec)

    async def read(self, op: Operation, spec: RuntimeClassesSpec, state: RuntimeClassesState) -> RuntimeClassesState:
        try:
            present = await _present(await apis.find(op, spec.cluster_id, spec.control_planes, wait=0))
        except SlipwayError as error:
            await op.warn(f"Cannot check the RuntimeClasses, which stay in state as they were: {error.cause}")
            return state
        ours = {name: _comparable(live) for name, live in present.items() if _is_ours(live)}
        others = present.keys() - ours.keys()
        wanted = {name: _comparable(_object(name, terms)) for name, terms in spec.classes.items() if name not in others}
        return RuntimeClassesState(drift=None if ours == wanted else "the RuntimeClasses in the cluster differ")

    async def delete(self, op: Operation, spec: RuntimeClassesSpec, state: RuntimeClassesState) -> None:
        await op.step("removing the RuntimeClasses")
        await _apply(op, spec, {})
