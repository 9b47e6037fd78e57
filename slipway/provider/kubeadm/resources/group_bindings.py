"""The roles of `cluster.oidc.groups`. They are bound over SSH, so the API may be private."""

import json
from typing import Any

from slipway.contract import properties
from slipway.contract.kubeadm import GroupBindingsSpec, GroupBindingsState
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.host.files import audit_oidc
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.runtime.handler import Handler, Operation, UnfinishedError

Bindings = dict[tuple[str, str, str], dict[str, Any]]


def _by_place(bindings: list[dict[str, Any]]) -> Bindings:
    return {(each["kind"], each["metadata"].get("namespace", ""), each["metadata"]["name"]): each for each in bindings}


def _wanted(spec: GroupBindingsSpec) -> Bindings:
    return _by_place([audit_oidc.binding(each.group, each.role, each.namespace) for each in spec.grants])


async def _items(api: apis.Api, *arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(await api.kubectl("get", *arguments, "--output=json"))["items"])


async def _present(api: apis.Api) -> Bindings:
    kinds = "clusterrolebindings,rolebindings"
    return _by_place(await _items(api, kinds, "--all-namespaces", f"--selector={audit_oidc.BINDING_LABEL}"))


def _comparable(bindings: Bindings) -> dict[Any, Any]:
    return {place: (each["roleRef"], each.get("subjects")) for place, each in bindings.items()}


async def _bind(api: apis.Api, wanted: Bindings) -> None:
    """Applies the bindings. It deletes first, so that a later failure leaves nobody with too many permissions."""
    for (kind, namespace, name), held in (await _present(api)).items():
        if held["roleRef"] != wanted.get((kind, namespace, name), {}).get("roleRef"):
            await api.kubectl("delete", kind, name, f"--namespace={namespace}", "--ignore-not-found")
    if wanted:
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(wanted.values())})
        await api.apply(listed)


class GroupBindings(Handler[GroupBindingsSpec, GroupBindingsState]):
    spec, state = GroupBindingsSpec, GroupBindingsState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        # An archive holds the bindings of its own day.
        restored = [Change(("grants",))] if op.session.restoring else []
        return (properties.changes(olds, news, ["grants"]) or restored) + properties.drift(state)

    async def create(self, op: Operation, spec: GroupBindingsSpec) -> GroupBindingsState:
        await op.step("binding groups to roles")
        api = await apis.find(op, spec.cluster_id, spec.control_planes)
        known = {(each["kind"], each["metadata"]["name"]) for each in await _items(api, "clusterroles,namespaces")}
        if roles := sorted({each.role for each in spec.grants if ("ClusterRole", each.role) not in known}):
            await op.warn(f"There is no ClusterRole {', '.join(roles)}, so binding it grants nothing until there is.")
        absent = {each.namespace for each in spec.grants if ("Namespace", each.namespace) not in known} - {""}
        try:
            await _bind(api, {place: each for place, each in _wanted(spec).items() if place[1] not in absent})
        except SlipwayError as error:
            raise UnfinishedError(error, GroupBindingsState()) from None
        if not absent:
            return GroupBindingsState()
        lack = f"there is no namespace {', '.join(sorted(absent))}"
        await op.warn(f"Some roles are not bound, since {lack}. Create it, and run `pulumi up` again.")
        return GroupBindingsState(drift=lack)

    async def update(
        self, op: Operation, spec: GroupBindingsSpec, state: GroupBindingsState, old: GroupBindingsSpec
    ) -> GroupBindingsState:
        return await self.create(op, spec)

    async def read(self, op: Operation, spec: GroupBindingsSpec, state: GroupBindingsState) -> GroupBindingsState:
        try:
            present = await _present(await apis.find(op, spec.cluster_id, spec.control_planes, wait=0))
        except SlipwayError as error:
            await op.warn(f"Cannot check the groups' roles, which stay in state as they were: {error.cause}")
            return state
        same = _comparable(present) == _comparable(_wanted(spec))
        return GroupBindingsState(drift=None if same else "the bindings in the cluster differ")

    async def delete(self, op: Operation, spec: GroupBindingsSpec, state: GroupBindingsState) -> None:
        await op.step("removing the groups' roles")
        await _bind(await apis.find(op, spec.cluster_id, spec.control_planes), {})
