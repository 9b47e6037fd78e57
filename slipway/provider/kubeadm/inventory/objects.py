"""Reads, records and restores the objects that Slipway's kubeadm puts in the cluster."""

import json
from collections.abc import Collection

from slipway import yamlio
from slipway.contract.kubeadm import ClusterSpec, ClusterState
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.host.files import kubeadm_config
from slipway.host.files.kubeadm_config import Configuration
from slipway.host.remote import ScriptError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import admin_access, object_drift
from slipway.provider.kubeadm.decide.drift import Drift
from slipway.provider.kubeadm.decide.object_drift import OBJECTS, Object, Phase
from slipway.provider.runtime.handler import Operation
from slipway.settings.versions import Version

_GET = ("get", "--filename=-", "--ignore-not-found", "--show-managed-fields", "--output=json")


def _items(output: str) -> list[Object]:
    return list(json.loads(output)["items"]) if output.strip() else []


async def _read(api: Api) -> dict[str, Object]:
    return object_drift.by_key(_items(await api.kubectl(*_GET, stdin=object_drift.REQUEST)))


async def drift(api: Api, spec: ClusterSpec, state: ClusterState) -> list[Drift]:
    # An API server that has only just started refuses everybody for a moment.
    async for _ in retry.poll(3):
        try:
            output = await api.remote.run(
                "kubectl", arguments=["--request-timeout=20s", *_GET], input=object_drift.REQUEST
            )
            return object_drift.find(spec.settings, state.inventory, _items(output))
        except ScriptError as error:
            if 'User "kubernetes-admin" cannot' not in error.cause:
                raise
    remedy = admin_access.remedy(api.remote.name, state)
    return [Drift(f"the ClusterRoleBinding {admin_access.GROUP} is missing", remedy=remedy)]


async def _record(api: Api, phases: Collection[Phase], rewritten: Collection[str] = ()) -> list[str]:
    """Records the digests of what kubeadm has just written, and returns the keys of the objects that are there."""
    live = {key: each for key, each in (await _read(api)).items() if OBJECTS[key].phase in phases}
    if annotations := object_drift.to_record(live, rewritten):
        await api.apply(object_drift.as_list(annotations))
    return sorted(live)


async def take_inventory(op: Operation, spec: ClusterSpec) -> list[str] | None:
    """Records the objects as they are, and returns their keys. The add-ons of an adopted cluster are not Slipway's."""
    try:
        api = await apis.find(op, spec.cluster_id, spec.control_planes, wait=0)
        is_adopted = (await hosts.observe(api.remote)).marker.kept
        return await _record(api, set(Phase) - set(object_drift.ADD_ONS if is_adopted else ()), OBJECTS)
    except SlipwayError as error:
        await op.warn(f"The cluster's objects are not watched until the next `pulumi up`: {error.cause}")
        return None


async def record_stored(api: Api, inventory: list[str] | None) -> list[str] | None:
    """Returns the inventory after new settings were stored, which also rewrites any kube-proxy."""
    if inventory is None:
        return None
    phases = {Phase.KUBE_PROXY, *(OBJECTS[key].phase for key in inventory if key in OBJECTS)}
    return sorted({*inventory, *await _record(api, phases, [object_drift.KUBEADM_CONFIG])})


async def record_after_upgrade(op: Operation, api: Api) -> None:
    """`kubeadm upgrade` rewrites the add-ons on the last control plane."""
    try:
        await _record(api, object_drift.ADD_ONS)
    except SlipwayError as error:
        await op.warn(f"Edits of kube-proxy and CoreDNS are not noticed until the Cluster's next update: {error.cause}")


async def restore(op: Operation, api: Api, spec: ClusterSpec, state: ClusterState, config: Configuration) -> None:
    """Repairs the objects that have drifted. `config` has the settings that the cluster was last given."""
    await op.step("restoring the cluster's objects")
    found = await drift(api, spec, state)
    for each in found:
        if each.remedy:
            raise SlipwayError(each.text, each.remedy)
    live = await _read(api)
    # kube-proxy may not be newer than an API server that a canary upgrade holds back.
    servers = (node.version for node in (await api.nodes()).values() if node.is_control_plane and node.version)
    versions = {Phase.KUBE_PROXY: str(min([Version.parse(state.version), *servers]))}
    for phase in Phase:
        if not (keys := {each.subject for each in found if OBJECTS[each.subject].phase == phase}):
            continue
        documents = kubeadm_config.as_file(*config.init(versions.get(phase, state.version)))
        output = await api.remote.run("init-phase", phase=phase, config=documents)
        # The phase itself would also undo what the user has tuned, such as CoreDNS's resources.
        for key, wanted in object_drift.by_key(
            yamlio.load_all(output) if phase in object_drift.ADD_ONS else ()
        ).items():
            if key in keys and key in live:
                repaired = object_drift.repaired([each for each in found if each.subject == key], live[key], wanted)
                del repaired["metadata"]["resourceVersion"]  # its status may have changed since
                await api.kubectl("replace", "--validate=false", "--filename=-", stdin=json.dumps(repaired))
            elif key in keys:
                flags = ("--server-side", "--field-manager=kubeadm", "--validate=false")
                await api.kubectl("apply", *flags, "--filename=-", stdin=json.dumps(wanted))
    subjects = {each.subject for each in found}
    workloads = subjects & {object_drift.KUBE_PROXY, object_drift.COREDNS}
    if object_drift.KUBE_PROXY_CONFIG in subjects and object_drift.KUBE_PROXY in live:
        await api.kubectl("rollout", "restart", "daemonset/kube-proxy", "--namespace=kube-system")
        workloads.add(object_drift.KUBE_PROXY)
    # Its phase rewrites kubeadm-config even if only another object had drifted.
    await _record(api, {OBJECTS[key].phase for key in subjects}, {*subjects, object_drift.KUBEADM_CONFIG})
    for workload in sorted(workloads):
        await _await_pods(op, api, workload)


async def _await_pods(op: Operation, api: Api, workload: str) -> None:
    """Only warns, since the pods may wait for a node that is repaired later in the run."""
    await op.step(f"waiting for the pods of {workload}")
    arguments = ["rollout", "status", workload, "--namespace=kube-system", f"--timeout={retry.scaled(60):.0f}s"]
    try:
        await api.remote.run("kubectl", arguments=arguments, input="")
    except ScriptError:
        await op.warn(f"{workload} is restored, but not all of its pods are ready yet.")
