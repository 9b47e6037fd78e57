"""The LocalProxy resource: the list of API servers that every node's proxy follows.

It publishes the list in the cluster, for the timer on each node, and takes it to the fixed nodes over SSH.
"""

import json
from typing import Any

from slipway.contract import properties
from slipway.contract.local_proxy import LocalProxySpec, LocalProxyState
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.host.files import local_proxy as files
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.decide import object_drift
from slipway.provider.kubeadm.inventory import refresh
from slipway.provider.runtime.handler import Handler, Operation, gather_all

_RBAC = "rbac.authorization.k8s.io"


def objects(servers: list[str]) -> list[dict[str, Any]]:
    """Returns the ConfigMap with the list, and the objects that let kubelets read it."""
    name = files.CONFIG_MAP
    rule = {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [name], "verbs": ["get"]}
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
        "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": "system:nodes"}],
    }
    bodies: list[dict[str, Any]] = [
        {"apiVersion": "v1", "kind": "ConfigMap", "data": {"servers": " ".join(servers)}},
        {"apiVersion": f"{_RBAC}/v1", "kind": "Role", "rules": [rule]},
        {"apiVersion": f"{_RBAC}/v1", "kind": "RoleBinding", **binding},
    ]
    return [{**body, "metadata": {"name": name, "namespace": "kube-system"}} for body in bodies]


class LocalProxy(Handler[LocalProxySpec, LocalProxyState]):
    spec, state = LocalProxySpec, LocalProxyState
    unstored = ("nodes",)

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        # An archive holds the list of its own day.
        restored = [Change(("servers",))] if op.session.restoring else []
        return (properties.changes(olds, news, ["servers"]) or restored) + properties.drift(state)

    async def create(self, op: Operation, spec: LocalProxySpec) -> LocalProxyState:
        await op.step("publishing the list of API servers")
        # A refresh may have found one that now leaves. If none of the list serves, it would cut every node off.
        op.session.leader = None
        api = await apis.find(op, spec.cluster_id, spec.control_planes)
        await api.apply(object_drift.as_list(objects(spec.servers)))
        missed = []

        async def give(name: str) -> None:
            try:
                await op.remote(name, spec.nodes[name]).run(files.SCRIPT, limit=900, **files.values(spec.servers))
            except SlipwayError as error:  # one broken worker must not stand in the way of a control plane's repair
                missed.append(name)
                await op.warn(
                    f"The local proxy of {name} keeps its earlier control planes: {error.cause}\nThe node updates it "
                    "by itself while one of those remains, and the next `pulumi up` tries again."
                )

        await op.step("giving the list to each node's proxy")
        await gather_all(*map(give, spec.nodes))
        lack = f"the proxy of {', '.join(sorted(missed))} may list other control planes"
        return LocalProxyState(drift=lack if missed else None)

    async def update(
        self, op: Operation, spec: LocalProxySpec, state: LocalProxyState, old: LocalProxySpec
    ) -> LocalProxyState:
        return await self.create(op, spec)

    async def read(self, op: Operation, spec: LocalProxySpec, state: LocalProxyState) -> LocalProxyState:
        wanted = objects(spec.servers)
        try:
            api = await refresh.api(op, spec.cluster_id, spec.control_planes)
            request = ("get", "--filename=-", "--ignore-not-found", "--output=json")
            listed = await api.kubectl(*request, stdin=object_drift.as_list(wanted))
        except SlipwayError as error:
            await op.warn(f"Cannot check the list of API servers, which stays in state as it was: {error.cause}")
            return state
        live = {each["kind"]: each for each in json.loads(listed or "{}").get("items", ())}
        for each in wanted:
            if any(live.get(each["kind"], {}).get(key) != each[key] for key in each.keys() - {"metadata"}):
                return LocalProxyState(drift=f"the {each['kind']} {files.CONFIG_MAP} is missing or was edited")
        return state
