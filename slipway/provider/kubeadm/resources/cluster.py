"""The Cluster resource: initialisation, cluster-wide settings, the kubeconfig and the teardown."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from slipway.contract import effects, properties
from slipway.contract.kubeadm import ClusterSpec, ClusterState
from slipway.contract.properties import UNKNOWN, Change, Properties
from slipway.errors import SlipwayError
from slipway.host import timeouts
from slipway.host.facts import timestamp
from slipway.provider.kubeadm.access import admins
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import cluster as act
from slipway.provider.kubeadm.act import credentials, key_rotation
from slipway.provider.kubeadm.adoption import adopt
from slipway.provider.kubeadm.authority import cluster_part as authority
from slipway.provider.kubeadm.authority import keys as ca_keys
from slipway.provider.kubeadm.backup import archive, snapshot_key, snapshots
from slipway.provider.kubeadm.decide import drift, holds, targets, update_validation
from slipway.provider.kubeadm.decide.drift import UNFINISHED, UNFINISHED_ROTATION, UNFINISHED_UPDATE
from slipway.provider.kubeadm.inventory import objects, refresh, repair
from slipway.provider.kubeadm.kubelet_tls import transition
from slipway.provider.kubeadm.local_proxy import act as proxy_act
from slipway.provider.kubeadm.local_proxy import decide as proxy
from slipway.provider.kubeadm.local_proxy import kubeconfig
from slipway.provider.runtime.handler import Handler, Operation, UnfinishedError
from slipway.settings.cluster import Cluster as ClusterSettings
from slipway.settings.cluster import batch_size
from slipway.settings.core.effects import Effect
from slipway.settings.core.scalars import seconds
from slipway.settings.passthrough import etcd

_STORED = effects.CLUSTER.paths(Effect.STORE_CONFIGURATION, Effect.RESTART_KUBE_PROXY, Effect.RESTART_CONTROL_PLANE)
_RESTARTS = effects.CLUSTER.paths(*effects.restarts("control-plane"))
_IN_KUBECONFIG = effects.CLUSTER.paths(Effect.REISSUE_KUBECONFIG)
_KEY = effects.CLUSTER.paths(Effect.ROTATE_ENCRYPTION_KEY)
_KUBECTL = "To use kubectl, run `slipway kubeconfig --merge`. `slipway status` checks the cluster."


def _renewal_is_due(expires: str, settings: ClusterSettings) -> bool:
    return expires <= timestamp(datetime.now(UTC) + timedelta(seconds=seconds(settings.certificates.renew_before)))


async def _rotate(op: Operation, spec: ClusterSpec, state: ClusterState) -> str | None:
    """Rotates the key for Secrets, and returns the drift to record if the rotation has to wait."""
    try:
        await key_rotation.rotate(op, spec)
    except key_rotation.NotNowError as error:
        if state.drift != UNFINISHED_ROTATION:
            raise
        # To fail again would keep the Nodes from the very repair or removal that it waits for.
        await op.warn(f"The key for Secrets is not rotated yet: {error.cause}.\n{error.remedy}")
        return UNFINISHED_ROTATION
    return None


class Cluster(Handler[ClusterSpec, ClusterState]):
    spec, state = ClusterSpec, ClusterState

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        restoring, settings = op.session.restoring, ClusterSettings.model_validate(news["settings"])
        if restoring:
            about = archive.manifest(restoring)
            archive.check_fit(about, about.cluster.id if news["clusterId"] == UNKNOWN else news["clusterId"], settings)
            ca_keys.check_restorable(ca_keys.archived(restoring), settings.ca.revision)
        op.session.included.add(targets.CLUSTER)
        op.session.roster = after = update_validation.NodeIdentity.parse_all(news["roster"])
        if restoring:
            holds.check_restore(after)
        if not olds:
            return
        added = sorted(after.keys() - olds["roster"].keys())
        targets.require(f"Adding {', '.join(added)}", map(targets.host, added), op.session.included)
        op.session.has_canary = bool(properties.changes(olds, news, _RESTARTS))
        former = ClusterSettings.model_validate(olds["settings"])
        op.session.hardens = bool(settings.hardened and not former.hardened)
        update_validation.check_immutable(former, settings, restoring=bool(restoring))
        update_validation.check_data_stays(former, settings, restoring=bool(restoring))
        if not restoring and (problem := etcd.impossible_step(former, settings)):
            raise SlipwayError(problem, f"Give cluster.{etcd.TAG} the minor version that runs, or the next.")
        before = update_validation.NodeIdentity.parse_all(olds["roster"])
        op.session.former_roster, op.session.rotates_key = olds["roster"], bool(properties.changes(olds, news, _KEY))
        update_validation.check_renames(before, after)
        if olds["version"] != news["version"]:
            servers = [targets.host(name) for name, identity in after.items() if identity.control_plane]
            targets.require("The upgrade of the cluster", servers, op.session.included)
        if not restoring:
            update_validation.check_control_planes(before, after)
            proxy.check(olds, news)
            holds.check_cluster(olds, news, before, after, op.session.versions)
            if op.session.rotates_key:
                update_validation.check_rotation(before, after)
            # One word in a cloud's settings can replace every machine.
            workers = sum(not identity.control_plane for identity in before.values())
            made = {name: identity for name, identity in before.items() if olds["roster"][name].get("providerId")}
            update_validation.check_workers(made, after, batch_size(settings.upgrade.max_unavailable, workers))

    def cautions(self, olds: Properties, news: Properties) -> list[str]:
        if not olds:
            return []
        risk = etcd.risky_step(*(ClusterSettings.model_validate(each["settings"]) for each in (olds, news)))
        return [*filter(None, [risk]), *holds.reminders(update_validation.NodeIdentity.parse_all(news["roster"]))]

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        watched = [*_STORED, *_IN_KUBECONFIG, *_KEY]
        changes = properties.changes(olds, news, watched) + properties.drift(state)
        if state["version"] != news["version"]:
            changes.append(Change(("version",), of_input=False))
        if not state.get("snapshotKey"):
            changes.append(Change(("snapshotKey",), "add", of_input=False))
        if state.get("inventory") is None:
            changes.append(Change(("inventory",), "add", of_input=False))
        # The engine asks with a wholly unknown roster whether replacing one machine would replace the Cluster.
        if news["roster"] == UNKNOWN:
            return changes
        if news.get("adoption"):
            changes += [
                Change(("roster", name), "add") for name in sorted(news["roster"].keys() - olds["roster"].keys())
            ]
        if op.session.restoring:
            return [*changes, Change(("kubeconfig",), of_input=False)]
        # Against the outputs, so that an upgrade which failed before it began can be taken back.
        update_validation.check_version(state["version"], news["version"])
        changes += authority.changes(state, olds, news)
        settings = ClusterSettings.model_validate(news["settings"])
        identities = update_validation.NodeIdentity.parse_all(news["roster"]).values()
        endpoint = update_validation.endpoint(
            settings, news.get("endpoint"), [s.private_address for s in identities if s.control_plane]
        )
        changes += proxy.changes(state, olds, news)
        if UNKNOWN not in endpoint:
            update_validation.check_endpoint(proxy.endpoint_after(state["endpoint"], olds, news), endpoint)
        elif news.get("endpoint") == UNKNOWN and not olds.get("endpoint"):
            update_validation.check_endpoint(state["endpoint"], "an address that is yet to be made")
        if _renewal_is_due(state["kubeconfigExpires"], settings):
            changes.append(Change(("kubeconfigExpires",), of_input=False))
        return changes

    async def preview_update(self, op: Operation, news: Properties) -> None:
        if op.session.hardens:
            known = {name: member for name, member in news["roster"].items() if UNKNOWN not in str(member)}
            spec = ClusterSpec.model_validate(news | {"roster": known, "adoption": None, "restored": None})
            # A preview must also work from a computer that does not reach the hosts.
            await transition.check(op, spec, seconds=timeouts.stretched(15))

    def preview_outputs(self, state: Properties, olds: Properties, news: Properties) -> Properties:
        return kubeconfig.planned(state, olds, news)

    async def create(self, op: Operation, spec: ClusterSpec) -> ClusterState:
        if spec.adoption:
            return await self._issue(op, spec, await adopt.adopt_cluster(op, spec, spec.adoption))
        if restoring := op.session.restoring:
            return await self._restored(op, spec, await act.restore(op, spec, restoring, None), None)
        state = await self._issue(op, spec, await act.init(op, spec))
        await op.log("info", _KUBECTL)
        return state

    async def update(self, op: Operation, spec: ClusterSpec, state: ClusterState, old: ClusterSpec) -> ClusterState:
        if hardens := spec.settings.hardened and not old.settings.hardened:
            await transition.check(op, spec)
        if restoring := op.session.restoring:
            return await self._restored(op, spec, await act.restore(op, spec, restoring, old), state)
        if not state.snapshot_key:
            state = state.model_copy(update={"snapshot_key": snapshot_key.of(state)})
            await snapshots.encrypt_plain_copies(op, spec, state)
        if state.inventory is None:
            await repair.take_inventories(op, spec)
            state = state.model_copy(update={"inventory": await objects.take_inventory(op, spec)})
        if state.drift and state.drift not in UNFINISHED:
            api = await apis.find(op, spec.cluster_id, spec.control_planes)
            stored = old.model_copy(update={"roster": spec.roster, "endpoint": state.endpoint})
            config = await act.as_running(api.remote, act.configuration(stored, api.remote.name))
            await objects.restore(op, api, spec, state, config)
            state = state.model_copy(update={"drift": None, "restarts": None})
        if spec.adoption and spec.roster.keys() - old.roster.keys():
            await adopt.adopt_new_nodes(op, spec, spec.adoption)
        olds, news = old.model_dump(), spec.model_dump()
        if proxy.is_introduced(olds, news):
            state = await proxy_act.introduce(op, spec, state)
        state = await kubeconfig.moved(op, spec, state, old)
        renew = _renewal_is_due(state.kubeconfig_expires, spec.settings)
        reissue = renew or state.drift or properties.changes(olds, news, _IN_KUBECONFIG)
        store = state.drift or state.version != spec.version or properties.changes(olds, news, _STORED)
        rotates = state.drift == UNFINISHED_ROTATION or properties.changes(olds, news, _KEY)
        if not (authority.is_due(spec, state) or store or reissue or rotates):
            return state
        await op.step("finding a control plane")
        await apis.wait_for_running_scripts(op, spec.control_planes)
        api = await apis.find(op, spec.cluster_id, spec.control_planes)
        ca_keys.check_not_abandoned(api.ca_cert, spec.settings.ca.revision)
        if hardens:
            await transition.begin(op, spec, api)
        try:
            if store:
                await act.prepare_upgrade(op, spec, state, api)
                await act.update(op, spec, api)
                state = state.model_copy(update={"inventory": await objects.record_stored(api, state.inventory)})
            left = await _rotate(op, spec, state) if rotates else None
            if authority.is_due(spec, state):
                state = await authority.issue(op, spec, state)
                api = await apis.find(op, spec.cluster_id, spec.control_planes)
                reissue = reissue if authority.is_due(spec, state) else True
            issued = await self._issue(op, spec, api, state) if reissue else state
            return issued.model_copy(update={"version": spec.version, "drift": left})
        except SlipwayError as error:
            # The cluster may hold the new settings by now, so even taking the edit back must store them again.
            left = UNFINISHED_ROTATION if rotates else UNFINISHED_UPDATE
            raise UnfinishedError(error, state.model_copy(update={"drift": left})) from None

    async def _restored(
        self, op: Operation, spec: ClusterSpec, api: apis.Api, earlier: ClusterState | None
    ) -> ClusterState:
        """Issues the kubeconfig after a restore, and rotates the key for Secrets, since the archive's may
        be retired.
        """
        state = await self._issue(op, spec, api, earlier)
        await authority.after_restore(op, spec, api)
        if state.admin_group:  # the archive may be from before a revocation
            await admins.revoke_others(api, state.admin_group)
        try:
            if spec.settings.encryption.key_revision > 1:
                await key_rotation.rotate(op, spec)
        except SlipwayError as error:  # such as a webhook on Secrets, whose pods wait for the nodes to join
            await op.warn(f"The archive's key for Secrets stays until the next `pulumi up`: {error.cause}")
            state = state.model_copy(update={"drift": UNFINISHED_ROTATION})
        await snapshots.encrypt_plain_copies(op, spec, state)
        return state

    async def _issue(
        self, op: Operation, spec: ClusterSpec, api: apis.Api, earlier: ClusterState | None = None
    ) -> ClusterState:
        await op.step("issuing the kubeconfig")
        issued = await credentials.issue(api, spec.name, act.configuration(spec, api.remote.name), earlier)
        issued = kubeconfig.kept(spec, issued, earlier)
        issued = issued.model_copy(update=authority.recorded(op, spec, api, earlier))
        is_new = not earlier or op.session.restoring
        inventory = await objects.take_inventory(op, spec) if is_new else earlier and earlier.inventory
        key = snapshot_key.of(earlier) if earlier else snapshot_key.new()
        return issued.model_copy(update={"snapshot_key": key, "inventory": inventory})

    async def read(self, op: Operation, spec: ClusterSpec, state: ClusterState) -> ClusterState:
        state = await kubeconfig.refreshed(op, spec, state)
        if state.drift in UNFINISHED or state.inventory is None:
            return state
        try:
            found = await objects.drift(await refresh.api(op, spec.cluster_id, spec.control_planes), spec, state)
        except SlipwayError as error:
            await op.warn(f"Cannot check the cluster's objects, which stay in state as they were: {error.cause}")
            return state
        for text in drift.warnings("The cluster", found):
            await op.warn(text)
        return state.model_copy(update={"drift": drift.summary(found), "restarts": drift.restarts(found)})

    async def delete(self, op: Operation, spec: ClusterSpec, state: ClusterState) -> None:
        # State from 0.1.0 records the protection here alone.
        if spec.settings.protect and "protect" in spec.settings.model_fields_set:
            raise SlipwayError("This cluster is protected.", "Set cluster.protect to false and run `pulumi up` first.")
        if spec.settings.adopt:
            await adopt.unmanage(op, spec)
            return
        await act.tear_down(op, spec)
