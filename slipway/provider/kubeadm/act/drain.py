"""Cordoning and draining, with the user's hooks around them. A node that somebody else cordoned stays cordoned.

While hooks are due, the Node's annotations say which one is next, so that the run after a failure can resume.
"""

from typing import Literal

from slipway.contract.kubeadm import NodeSpec
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.host import steps as host_steps
from slipway.host.remote import ScriptError
from slipway.provider.kubeadm.act import dns
from slipway.provider.kubeadm.act.api import Api, Patch, is_restarting
from slipway.provider.kubeadm.decide.labels_taints import CORDONED, DRAIN_REASON, NEXT_HOOK
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.runtime.handler import Operation
from slipway.settings.core.scalars import seconds

Reason = Literal["upgrade", "patch", "reconfigure", "maintenance", "repair", "removal"]
"""Hooks get it as SLIPWAY_REASON."""


def goes_in_batches(spec: NodeSpec) -> bool:
    """A node with hooks is drained alone: two that each found their storage healthy could take it down together."""
    return spec.role == "worker" and not spec.hooks.given


def _cordon(node: NodeFacts) -> Patch | None:
    return None if node.cordoned else {"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": True}}


def _uncordon(node: NodeFacts) -> Patch | None:
    if CORDONED not in node.annotations:
        return None
    return {"metadata": {"annotations": {CORDONED: None}}, "spec": {"unschedulable": None}}


async def _annotate(api: Api, name: str, annotations: dict[str, str | None]) -> None:
    await api.edit_node(name, lambda _: {"metadata": {"annotations": annotations}})


async def _run_hook(op: Operation, api: Api, spec: NodeSpec, name: str, reason: str) -> None:
    if hook := spec.hooks.given.get(name):
        await op.step(f"running hooks.{name}")
        remote = op.remote(spec.name, spec) if hook.run_on == "node" else api.remote
        script, values = host_steps.drain_hook(spec, name, reason)
        # It may first have to wait for the same hook of an interrupted run.
        await remote.run(script, limit=2 * seconds(hook.timeout) + 60, **values)


async def expect_uncordon(api: Api, spec: NodeSpec, reason: Reason) -> None:
    """Records that the hooks of `uncordon` are due. A node in maintenance is marked even if it has none."""
    if spec.hooks.given or reason == "maintenance":
        await _annotate(api, spec.name, {DRAIN_REASON: reason, NEXT_HOOK: "beforeUncordon"})


async def uncordon(op: Operation, api: Api, spec: NodeSpec, node: NodeFacts) -> None:
    """Undoes a drain, as far as the `node` shows that there was one."""
    reason, next_hook = node.annotations.get(DRAIN_REASON, ""), node.annotations.get(NEXT_HOOK)
    if next_hook == "beforeUncordon":
        await _run_hook(op, api, spec, "beforeUncordon", reason)
        await _annotate(api, spec.name, {NEXT_HOOK: "afterUncordon"})
    if CORDONED in node.annotations:
        await api.edit_node(spec.name, _uncordon)
    if next_hook:
        await _run_hook(op, api, spec, "afterUncordon", reason)
        await _annotate(api, spec.name, {DRAIN_REASON: None, NEXT_HOOK: None})


async def uncordon_after_failure(op: Operation, api: Api, spec: NodeSpec) -> None:
    """Nothing else would undo the drain if the user now takes the edit back. The first failure stays the error."""
    step = op.current_step
    try:
        if node := await api.node(spec.name):
            await uncordon(op, api, spec, node)
    except ScriptError as error:
        await op.warn(f"{spec.name} has not returned from its drain: {error.cause}")
    op.current_step = step


async def _evict(api: Api, arguments: list[str], limit: int) -> None:
    async for _ in retry.poll(45, pause=2):
        try:
            await api.remote.run("kubectl", arguments=arguments, input="", limit=limit + 120)
            return
        except ScriptError as error:
            failure = error
            if not is_restarting(error):
                break
    raise failure


async def drain(
    op: Operation, api: Api, spec: NodeSpec, reason: Reason, *, responsive: bool = True, evicts: bool = True
) -> None:
    """Cordons a node and evicts its pods, within their PodDisruptionBudgets. Unless it `evicts`, only the hooks run.

    Pods on a node that is not `responsive` may never confirm that they have ended, so they are not waited for long.
    """
    # A hook that waits for healthy storage would never end while this very node is down or drained.
    if spec.hooks.given and not responsive:
        await op.warn(f"{spec.name} is not Ready, so it is drained without hooks.beforeDrain and hooks.afterDrain.")
    elif spec.hooks.before_drain:
        node = await api.node(spec.name)
        if not (node and node.annotations.get(NEXT_HOOK) == "beforeUncordon"):
            await _run_hook(op, api, spec, "beforeDrain", reason)
    await expect_uncordon(api, spec, reason)
    if evicts:
        await _drain(op, api, spec, responsive=responsive)
    if responsive:
        await _run_hook(op, api, spec, "afterDrain", reason)


async def _drain(op: Operation, api: Api, spec: NodeSpec, *, responsive: bool) -> None:
    await op.step("draining")
    await api.edit_node(spec.name, _cordon)
    await dns.before_drain(api, spec.name)
    timeout = spec.settings.upgrade.drain_timeout
    limit = seconds(timeout)
    arguments = [
        "drain",
        spec.name,
        "--ignore-daemonsets",
        "--delete-emptydir-data",
        "--force",
        f"--timeout={limit}s",
    ]
    arguments += [] if responsive else [f"--skip-wait-for-delete-timeout={max(1, min(15, limit // 2))}"]
    try:
        await _evict(api, arguments, limit)
    except ScriptError as error:
        if spec.hooks.before_uncordon:  # it undoes `afterDrain`, which has not run
            await _annotate(api, spec.name, {NEXT_HOOK: "afterUncordon"})
        await uncordon_after_failure(op, api, spec)
        blocked = [line for line in error.error_lines if "disruption budget" in line][:3]
        cause = "\n".join(blocked) or error.cause
        raise SlipwayError(
            f"the drain did not finish in {timeout}, and the node is back in service\n{cause}",
            "Give those pods room elsewhere, or relax their PodDisruptionBudget."
            if blocked
            else "See why those pods stay, or raise cluster.upgrade.drainTimeout.",
        ) from None
