"""Removes one node from a running cluster."""

from slipway.contract.kubeadm import NodeSpec
from slipway.errors import BastionError, LocalError, SlipwayError, UnreachableError
from slipway.host import retry
from slipway.host.remote import Remote, ScriptError
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import dead_hosts, drain, hosts
from slipway.provider.kubeadm.add_ons import volumes
from slipway.provider.kubeadm.authority import objects as authority
from slipway.provider.kubeadm.decide import quorum, targets
from slipway.provider.kubeadm.kubelet_tls import approver
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster import batch_size


def not_cleaned(name: str, error: UnreachableError) -> str:
    return (
        f"The host of {name} was not cleaned: {error.cause}\n"
        "If it comes back, run `/opt/slipway/bin/forget-host --yes` on it before anything else."
    )


def with_power_off_advice(error: SlipwayError) -> SlipwayError:
    """Adds how to get past a broken host. One that answers may hold secrets and run pods, so it is never skipped."""
    if not isinstance(error, BastionError | LocalError):
        error.remedy += "\nIf the host is beyond repair, power it off and run this again."
    return error


async def clean(op: Operation, remote: Remote, cluster_id: str) -> bool:
    """Resets a host, and returns whether it could be reached for that."""
    try:
        await hosts.reset(remote, cluster_id)
    except UnreachableError as error:
        await op.warn(not_cleaned(remote.name, error))
        return False
    except SlipwayError as error:
        raise with_power_off_advice(error) from None
    return True


async def delete_late_node(api: apis.Api, spec: NodeSpec) -> None:
    """Deletes a Node that a starting kubelet registered between our last look and the reset, as after a reboot."""
    if (node := await api.node(spec.name)) and node.address in ("", spec.private_address):
        await api.delete_node(spec.name)


async def leave(op: Operation, spec: NodeSpec) -> None:
    """Drains the node, removes it from etcd, deletes its Node and resets its host."""
    await op.step("waiting for other nodes to finish")
    # Workers leave in the batches of an upgrade, so that a shrinking cluster is not drained all at once.
    at_once = await _worker_batch(op, spec) if drain.goes_in_batches(spec) else 1
    async with op.session.rollout.slot(spec.name, at_once):
        if spec.role == "control-plane":
            await apis.wait_for_running_scripts(op, spec.control_planes)
        await _leave(op, spec)
        # Otherwise the next node would leave before this one is back.
        if targets.node(spec.name) in op.session.included:
            op.session.rollout.hold_slot(spec.name)


async def _worker_batch(op: Operation, spec: NodeSpec) -> int:
    api = await apis.find(op, spec.cluster_id, spec.control_planes)
    workers = sum(not node.is_control_plane for node in (await api.nodes()).values())
    return batch_size(spec.settings.upgrade.max_unavailable, workers)


async def _leave(op: Operation, spec: NodeSpec) -> None:
    await op.step("looking at the node")
    remote = op.remote(spec.name, spec)
    # Another control plane's API server may be away only for a reboot.
    async for _ in retry.poll(120, pause=3):
        api = await apis.find(op, spec.cluster_id, spec.control_planes, avoid=spec.name)
        if api.remote.name != spec.name or len(spec.control_planes) == 1:
            break
    unreachable = None
    try:
        marker = (await hosts.observe(remote, wait=True)).marker
        ours = (marker.cluster, marker.node) == (spec.cluster_id, spec.name)
    except UnreachableError as error:
        unreachable, ours = error, False
    except SlipwayError as error:
        raise with_power_off_advice(error) from None
    if unreachable and not spec.machine_id:
        await dead_hosts.check_dead(op, api, {spec.name: unreachable})

    async def check_quorum() -> None:
        members = await api.members()
        if member := quorum.member_at(members, spec.private_address):
            quorum.check_removal(members, member)
            op.session.most_members = max(op.session.most_members, len(members))
            quorum.check_shrinking(op.session.most_members, len(members) - 1)
        if api.remote.name == spec.name:
            raise quorum.last_server()

    if spec.role == "control-plane":
        await op.step("checking etcd's quorum")
        await apis.retry_health_check(check_quorum, seconds=15)
    node = await api.node(spec.name)
    if node and node.address not in ("", spec.private_address):
        node = None  # another machine has registered under this name
    if node:
        # Nothing has shown that a cloud's silent machine is dead, and its disk goes with it.
        await volumes.check_leaving(op, api, spec.name, is_running=ours or bool(spec.machine_id and node.alive))
    if node and (node.alive or ours):
        try:
            await drain.drain(op, api, spec, "removal", responsive=node.alive and ours)
        except ScriptError as error:
            if error.cause.startswith("hooks."):
                error.remedy += "\nA removal runs the hooks of the last update. To edit them, first put the node back."
            raise

    if spec.role == "control-plane":
        await op.step("leaving etcd")
        await apis.retry_health_check(check_quorum, seconds=15)  # the drain may have taken minutes
        if ours:
            await remote.run("vip-release", leaving=True)
        if member := quorum.member_at(await api.members(), spec.private_address):
            await api.remove_member(member)
    if node:
        await op.step("deleting the Node")
        await api.delete_node(spec.name)
    if spec.settings.hardened:
        await approver.record(api, {spec.name: None})
    is_left_as_it_was = bool(unreachable)
    if unreachable:
        await op.warn(not_cleaned(spec.name, unreachable))
    elif ours:
        await op.step("resetting the host")
        is_left_as_it_was = not await clean(op, remote, spec.cluster_id)
        await delete_late_node(api, spec)
    if is_left_as_it_was and spec.role == "control-plane":
        await authority.record_unwiped(op, api, spec.name)
