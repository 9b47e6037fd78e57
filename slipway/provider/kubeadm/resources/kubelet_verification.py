"""The KubeletVerification resource: it has the API servers verify kubelets, once every kubelet has its certificate.

A new cluster verifies them from the start. In one that is being hardened, this restarts each API server once more.
"""

import contextlib

from slipway.contract import properties
from slipway.contract.kubeadm import KubeletVerificationSpec, KubeletVerificationState
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError, UnreachableError
from slipway.host import retry
from slipway.host.files import kubelet_approver
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import cluster, hosts, rolling_update
from slipway.provider.kubeadm.act.api import Api
from slipway.provider.kubeadm.decide import object_drift, targets
from slipway.provider.kubeadm.inventory import objects, refresh
from slipway.provider.kubeadm.kubelet_tls import approver, certificates, transition
from slipway.provider.kubeadm.observe.kubelet_facts import Served
from slipway.provider.runtime.handler import Handler, Operation, gather_all
from slipway.provider.words import some
from slipway.settings.cluster import Cluster, hardening

_ITSELF = "KubeletVerification::*"


def _is_wanted(settings: Cluster) -> bool:
    return hardening.KUBELET_CA in hardening.flags(settings, "apiServer")


async def _not_verifying(op: Operation, spec: KubeletVerificationSpec) -> list[str]:
    names = [name for name, member in spec.control_planes.items() if not member.in_maintenance]
    await apis.wait_for_running_scripts(op, {name: spec.roster[name] for name in names})
    lacking = []

    async def ask(name: str) -> None:
        with contextlib.suppress(UnreachableError):  # `read` notices it once it is back
            if not (await hosts.observe(op.remote(name, spec.roster[name]))).verifies_kubelets:
                lacking.append(name)

    await gather_all(*map(ask, names))
    return sorted(lacking)


async def _without_certificate(api: Api) -> list[str]:
    """An autoscaled node may only just have joined, or be leaving."""
    async for _ in retry.poll(20, pause=2):
        found = await certificates.served(api.remote, (await api.nodes()).values())
        if set(found.values()) <= {Served.TRUSTED} or Served.UNTRUSTED in found.values():
            break
    return sorted(name for name, result in found.items() if result != Served.TRUSTED)


async def _restart(op: Operation, spec: KubeletVerificationSpec, name: str) -> None:
    remote, member = op.remote(name, spec.roster[name]), spec.roster[name]
    async with op.session.rollout.slot(name):
        other = await apis.find(op, spec.cluster_id, spec.control_planes, avoid=name)
        await rolling_update.wait_until_disruptable(op, other, name, member.private_address)
        facts = await hosts.observe(remote, wait=True)
        await rolling_update.control_plane(op, other, remote, cluster.configuration(spec, name), facts)
        await remote.run("wait-healthy", limit=400)


async def _verify(op: Operation, spec: KubeletVerificationSpec) -> KubeletVerificationState:
    if not _is_wanted(spec.settings):
        return KubeletVerificationState()
    servers = await _not_verifying(op, spec)
    api = await apis.find(op, spec.cluster_id, spec.control_planes)
    if not any(member.held_back for member in spec.roster.values()):
        await transition.harden_autoscaled_nodes(op, spec, api)
    if not servers:
        return KubeletVerificationState()
    targets.require("Having the API servers verify kubelets", [targets.CLUSTER], op.session.included)
    await op.step("checking the kubelets' certificates")
    # A restart would also give a control plane the settings that it is held back from.
    held = [name for name, member in spec.control_planes.items() if member.held_back or member.in_maintenance]
    if waiting := sorted({*held, *await _without_certificate(api)}):
        others = [name for name in waiting if name not in spec.roster]
        await op.warn(
            f"The API servers do not verify kubelets yet, because {some(waiting)} would lose `kubectl logs`. "
            "The first `pulumi up` after every node is hardened turns that on."
            + (f"\nThe stack does not manage {some(others)}: see docs/reference/security.md." if others else "")
        )
        return KubeletVerificationState(waits_for=some(waiting))
    await op.step("storing the settings in the cluster")
    await cluster.upload(api.remote, cluster.configuration(spec, api.remote.name), "leave", verify=True)
    await objects.record_stored(api, [object_drift.KUBEADM_CONFIG])
    for name in servers:
        await _restart(op, spec, name)
    return KubeletVerificationState()


class KubeletVerification(Handler[KubeletVerificationSpec, KubeletVerificationState]):
    spec, state = KubeletVerificationSpec, KubeletVerificationState
    unstored = ("roster",)

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        op.session.included.add(_ITSELF)

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        was, is_wanted = (_is_wanted(Cluster.model_validate(each["settings"])) for each in (olds, news))
        if state.get("waitsFor") or (is_wanted and not was) or op.session.restoring:
            return [Change(("waitsFor",), of_input=False), *properties.drift(state)]
        return properties.drift(state)

    async def create(self, op: Operation, spec: KubeletVerificationSpec) -> KubeletVerificationState:
        if op.session.restoring:
            return await self.update(op, spec, KubeletVerificationState(), spec)
        return await _verify(op, spec)

    async def update(
        self,
        op: Operation,
        spec: KubeletVerificationSpec,
        state: KubeletVerificationState,
        old: KubeletVerificationSpec,
    ) -> KubeletVerificationState:
        if state.drift or op.session.restoring:
            entries = {name: kubelet_approver.entry(spec.settings, member) for name, member in spec.roster.items()}
            await approver.replace_entries(await apis.find(op, spec.cluster_id, spec.control_planes), entries)
        return await _verify(op, spec)

    async def read(
        self, op: Operation, spec: KubeletVerificationSpec, state: KubeletVerificationState
    ) -> KubeletVerificationState:
        try:
            api = await refresh.api(op, spec.cluster_id, spec.servers)
            found = await approver.drift(api, await op.session.requests.once(("nodes", spec.cluster_id), api.nodes))
            is_off = _is_wanted(spec.settings) and not (await refresh.facts(op, api.remote)).verifies_kubelets
        except SlipwayError:
            return state  # the Cluster reports an API that does not answer
        if is_off and not state.waits_for:
            found.append(f"the API server on {api.remote.name} does not verify kubelets")
        if found:
            await op.warn(f"The cluster has drifted: {'; '.join(found)}. The next `pulumi up` repairs it.")
        return state.model_copy(update={"drift": "; ".join(found) or None})

    async def delete(self, op: Operation, spec: KubeletVerificationSpec, state: KubeletVerificationState) -> None:
        """Removes the approver for `hardened: false`. A destroy deletes this with the Cluster."""
        if spec.settings.adopt or _ITSELF in op.session.included:  # it is only being replaced
            return
        await op.step("removing the approver of kubelets' certificates")
        for name, access in spec.servers.items():
            try:
                remote = op.remote(name, access)
                await remote.run("remove-unit", unit=kubelet_approver.UNIT, paths=kubelet_approver.PATHS)
            except UnreachableError:
                await op.warn(f"{name} cannot be reached, and keeps {kubelet_approver.UNIT}, which has no rights.")
        await approver.delete_objects(await apis.find(op, spec.cluster_id, spec.servers))
