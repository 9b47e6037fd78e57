"""The Node resource: one machine's membership of the cluster."""

import contextlib
import dataclasses
import secrets

from slipway.contract import effects, properties
from slipway.contract.kubeadm import Access, NodeSpec, NodeState
from slipway.contract.properties import UNKNOWN, Change, Properties
from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import hosts, leave, pod_routes, reconcile, rolling_update
from slipway.provider.kubeadm.decide import holds, labels_taints, plan, targets, update_validation
from slipway.provider.kubeadm.decide.pod_routes import wanted_for_ipv6
from slipway.provider.kubeadm.inventory import refresh
from slipway.provider.runtime.handler import Handler, Operation, UnfinishedError, cluster_settings
from slipway.settings.core.effects import Effect
from slipway.settings.versions import Version

_REPLACES = effects.NODE.paths(Effect.REPLACE_NODE)
_UPDATES = (
    Effect.DRAIN_NODE,
    Effect.REPAIR_NODE,
    Effect.REBOOT_NODE,
    Effect.RECONFIGURE_CONTAINERD,
    Effect.RECONFIGURE_BGP,
    Effect.UPDATE_SERVICES,
    Effect.UPDATE_NODE_OBJECT,
    Effect.RUN_SCRIPT,
)
_WATCHED = {role: effects.NODE.paths(*_UPDATES, *effects.restarts(role)) for role in ("control-plane", "worker")}
_LOGINS = effects.NODE.paths(Effect.RELOAD_REGISTRY_LOGINS)
_LEFT_OUT: Properties = {"labels": {}, "taints": [], "schedulable": False}
"""The program leaves out an input that has this value. Release 0.1.0 stored it."""
# Pulumi has its own mark for this, which a refresh wipes.
_UNFINISHED = "an update did not finish"


def _logins(olds: Properties, news: Properties) -> list[Change]:
    """containerd reads logins only when it starts. The rest of these settings is the Host's work."""
    changes = properties.changes(olds, news, _LOGINS)
    digests = {plan.configured(cluster_settings(each["settings"])) for each in (olds, news) if changes}
    return changes if len(digests) > 1 else []


async def _begin_maintenance(op: Operation, spec: NodeSpec, state: NodeState, *, is_new: bool) -> NodeState:
    api = None
    try:
        api = await apis.find(op, spec.cluster_id, spec.control_planes, avoid=spec.name)
        await rolling_update.begin_maintenance(op, api, spec)
    except SlipwayError as error:
        # While the node is still in service, state must not say that it is in maintenance.
        if is_new or (api and (node := await api.node(spec.name)) and labels_taints.is_drained(node)):
            raise UnfinishedError(error, state.model_copy(update={"drift": _UNFINISHED})) from None
        raise
    await op.log("info", f"{spec.name} is drained, and can be shut down.")
    return state.model_copy(update={"drift": None, "needs_reset": None})


async def _read_in_maintenance(op: Operation, spec: NodeSpec, state: NodeState) -> NodeState:
    with contextlib.suppress(SlipwayError):  # the other nodes report an API that does not answer
        node = await (await apis.find(op, spec.cluster_id, spec.control_planes, wait=0)).node(spec.name)
        if node and not node.cordoned:
            drift = "it was uncordoned during its maintenance"
            await op.warn(f"{spec.name} has drifted: {drift}. The next `pulumi up` repairs it.")
            return state.model_copy(update={"drift": drift})
    return state


class Node(Handler[NodeSpec, NodeState]):
    spec, state = NodeSpec, NodeState
    unstored = ("joinsEarly",)

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        # Under `--replace` the Cluster's own Check cannot tell that it existed. Its nodes can.
        if olds and news["authorityHash"] == UNKNOWN and not op.session.restoring:
            raise SlipwayError(
                "This would create the cluster again, and erase the one that is running.",
                f"Do not replace the Cluster resource. If the cluster is lost, {update_validation.RESTORE}.",
            )
        update_validation.check_kubelet_folder(olds, news)
        targets.check_node(olds, news, op.session.included)
        is_replaced = not olds and news["name"] in op.session.former_roster and not op.session.restoring
        holds.check_node(olds, news, op.session.roster or {}, op.session.versions, is_replaced=is_replaced)
        op.session.included.add(targets.node(news["name"]))

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        olds, news = _LEFT_OUT | olds, _LEFT_OUT | news
        # A restore has cleared the control planes, so there is nothing to remove first. And Pulumi before 3.131
        # damages its state when it resumes a replacement.
        is_restored = op.session.restoring and olds["role"] == news["role"] == "control-plane"
        changes = properties.changes(olds, news, _REPLACES, replaces=not is_restored)
        if news.get("inMaintenance"):
            return changes or properties.changes(olds, news, ["inMaintenance"]) + properties.drift(state)
        # A kubelet cannot go back to an earlier minor version, so the node leaves and joins again.
        is_running_worker = state["version"] and news["role"] == "worker" and not op.session.restoring
        if is_running_worker and Version.parse(state["version"]).minor > Version.parse(news["version"]).minor:
            changes.append(Change(("version",), replaces=True, of_input=False))
        if changes:
            return changes
        changes = properties.changes(olds, news, _WATCHED[news["role"]]) + properties.drift(state)
        changes += _logins(olds, news)
        if state.get("ipv6Protocol") != wanted_for_ipv6(cluster_settings(news["settings"])):
            changes.append(Change(("ipv6Protocol",), of_input=False))
        # The edit takes back settings that this Node never got, but that the Cluster may have tried on its host.
        if op.session.has_canary and news["role"] == "control-plane" and not (changes or news.get("heldBack")):
            changes.append(Change(("settings",), of_input=False))
        if state["version"] != news["version"] or op.session.restoring:
            changes.append(Change(("version",), of_input=False))
        # After an upgrade that failed halfway, the Cluster is a version ahead of this node.
        if state["version"] and olds["version"] != news["version"] and not op.session.restoring:
            update_validation.check_version(
                min(state["version"], news["version"], key=Version.parse), news["version"], news["name"]
            )
        return changes

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        """Refuses an unsafe `--replace` of a control plane.

        To a provider, `--replace` looks like a first creation, so the host marker is read to tell them apart.
        """
        session, name = op.session, news["name"]
        before, after = update_validation.NodeIdentity.parse_all(session.former_roster), dict(session.roster or {})
        if session.restoring or news["settings"].get("adopt") or not (name in before and before[name].control_plane):
            return {}
        with contextlib.suppress(SlipwayError, ValueError):
            marker = (await hosts.observe(op.remote(name, Access.model_validate(session.former_roster[name])))).marker
            session.rebuilt |= {name} if marker.phase == "joined" and not marker.unrecorded else set()
        if name in session.rebuilt:
            after |= {each: dataclasses.replace(after[each], machine_id="rebuilt") for each in session.rebuilt}
            try:
                update_validation.check_control_planes(before, after)
                if session.rotates_key:
                    update_validation.check_rotation(before, after)
            except SlipwayError as refusal:
                refusal.remedy += "\nIf you deleted it from state by hand, `pulumi up --skip-preview` takes it back in."
                raise
        return {}

    async def preview_update(self, op: Operation, news: Properties) -> None:
        before = op.session.former_roster.get(news["name"], {})
        if before.get("hasRouters") and not news.get("bgp"):
            settings = cluster_settings(news["settings"])
            await pod_routes.check_without_routers(op, news["name"], Access.model_validate(before), settings)

    async def create(self, op: Operation, spec: NodeSpec) -> NodeState:
        async with op.session.rollout.returning(spec.name):
            state = await self._reconcile(op, spec, NodeState(), spec)
        return await _begin_maintenance(op, spec, state, is_new=True) if spec.in_maintenance else state

    async def update(self, op: Operation, spec: NodeSpec, state: NodeState, old: NodeSpec) -> NodeState:
        if spec.in_maintenance:
            return await _begin_maintenance(op, spec, state, is_new=False)
        return await self._reconcile(op, spec, state, old)

    async def _reconcile(self, op: Operation, spec: NodeSpec, state: NodeState, old: NodeSpec) -> NodeState:
        if not state.version:  # a node that has never joined has nothing to keep
            spec = spec.model_copy(update={"held_back": False})
        may_reset = bool(state.needs_reset or not state.version or op.session.restoring)
        reconciler = reconcile.NodeReconciler(op, spec, old, may_reset=may_reset)

        def join_id() -> str | None:
            # The first control plane never joins, and an earlier run may have ended between a join and its record.
            is_new = reconciler.joined or not (state.version or spec.settings.adopt)
            return secrets.token_hex(4) if is_new else state.join_id

        try:
            return (await reconciler.run()).model_copy(update={"join_id": join_id()})
        except SlipwayError as error:
            error.host = error.host or reconciler.remote.label
            if isinstance(error, reconcile.UnannouncedResetError):
                drifted = state.model_copy(update={"drift": error.reason, "needs_reset": True})
                raise UnfinishedError(error, drifted) from None
            if reconciler.began:
                unfinished = state.model_copy(update={"drift": _UNFINISHED, "join_id": join_id()})
                raise UnfinishedError(error, unfinished) from None
            raise

    async def read(self, op: Operation, spec: NodeSpec, state: NodeState) -> NodeState:
        if spec.in_maintenance:
            return await _read_in_maintenance(op, spec, state)
        remote = op.remote(spec.name, spec)
        try:
            await remote.connect()
        except SlipwayError:
            return state  # its Host reports that
        try:
            observed = await refresh.node(op, remote, spec)
        except SlipwayError as error:
            await op.warn(f"Cannot check {spec.name}, which stays in state as it was: {error.cause}")
            return state
        drift = "; ".join(plan.drift(spec, observed))
        if drift:
            await op.warn(f"{spec.name} has drifted: {drift}. The next `pulumi up` repairs it.")
        # Its Host reports a stopped service, and the repair of that makes the node Ready.
        if observed.node and not observed.node.alive and {"containerd", "kubelet"} <= observed.host.active:
            await op.warn(f"{spec.name} is not Ready: {observed.node.reason}")
        return NodeState(
            version=str(observed.host.kubelet or state.version) if state.version else "",
            pod_cidr=observed.node.pod_cidr if observed.node else state.pod_cidr,
            certificates_expire=observed.host.certificates_expire or state.certificates_expire,
            join_id=state.join_id,
            ipv6_protocol=state.ipv6_protocol,
            needs_reset=plan.loses_data(spec, observed) or None,
            drift=_UNFINISHED if state.drift == _UNFINISHED else drift or None,
        )

    async def delete(self, op: Operation, spec: NodeSpec, state: NodeState) -> None:
        if spec.settings.adopt:
            await op.warn(f"{spec.name} goes on as a node, outside this stack, since cluster.adopt was set.")
            return
        # A restore clears the control planes itself, and forgets the nodes that are not in the roster.
        if op.session.restoring and spec.role == "control-plane":
            return
        try:
            await leave.leave(op, spec)
        except apis.NoApiServerError:
            if not op.session.restoring:
                raise
