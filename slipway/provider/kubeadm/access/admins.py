"""Granting and revoking the rights of the kubeconfig that a stack exports. `decide.admin_access` has the rules."""

import json
from collections.abc import Collection

from slipway.contract.kubeadm import ClusterState
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import admin_access
from slipway.provider.kubeadm.decide.admin_access import Subject


async def subjects(api: Api) -> list[Subject]:
    """Those of kubeadm's binding for administrators."""
    found = await api.kubectl("get", "clusterrolebinding", admin_access.GROUP, "--ignore-not-found", "--output=json")
    return list(json.loads(found).get("subjects") or []) if found.strip() else []


async def admit(api: Api, revision: int, earlier: ClusterState | None) -> str:
    """Returns the group for a new kubeconfig, and makes sure that it is bound. Nobody loses a right."""
    bound = await subjects(api)
    group = admin_access.group_for(revision, earlier, bound)
    if (subject := admin_access.subject("Group", group)) not in bound:
        await api.apply(json.dumps(admin_access.binding([*bound, subject])))
    return group


async def revoke_others(api: Api, group: str) -> None:
    """Takes the rights from every kubeconfig that Slipway has issued for another group."""
    bound = await subjects(api)
    if (kept := admin_access.after_revocation(bound, group)) != bound:
        await api.apply(json.dumps(admin_access.KUBELET_CLIENT_BINDING))
        await api.apply(json.dumps(admin_access.binding(kept)))


async def bindings_of(api: Api, user: str, groups: Collection[str]) -> list[str]:
    """The role bindings that name the user or one of the groups, each as `Kind name` or `Kind namespace/name`."""
    listed = await api.kubectl("get", "clusterrolebindings,rolebindings", "--all-namespaces", "--output=json")
    named = {("User", user), *(("Group", group) for group in groups)}
    return [
        f"{each['kind']} {'/'.join(filter(None, [each['metadata'].get('namespace'), each['metadata']['name']]))}"
        for each in json.loads(listed)["items"]
        if any((subject["kind"], subject["name"]) in named for subject in each.get("subjects") or [])
    ]
