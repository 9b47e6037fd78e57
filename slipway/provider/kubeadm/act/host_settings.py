"""Applies the user's files, packages, sysctls and modules to a host, and removes those no longer wanted."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator

from slipway.contract.kubeadm import HostSpec, HostState, UserHostSettings
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.host import steps as host_steps
from slipway.host.facts import HostFacts
from slipway.host.node_problems import Problem
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import batch, hosts, prepare
from slipway.provider.kubeadm.decide import plan
from slipway.provider.kubeadm.decide.preflight import requirements
from slipway.provider.runtime.handler import Operation, UnfinishedError

_KUBELET_SYNC_SECONDS = 12  # a kubelet looks at its node every 10 s


def digest(spec: HostSpec) -> str:
    own = spec.model_dump(include=set(UserHostSettings.model_fields), exclude_defaults=True)
    return plan.digest(own) if own else ""


def differs(spec: HostSpec, facts: HostFacts) -> bool:
    return facts.marker.customised != digest(spec) or bool(facts.inventory.host_settings)


async def _run(op: Operation, remote: Remote, what: str, step: host_steps.Step) -> None:
    async def warn(output: str) -> None:
        for line in output.splitlines():
            await op.warn(f"{remote.name}: {line}")

    await op.step(what)
    script, values = step
    await batch.submit(remote, script, warn, limit=2400, **values)


async def begin(op: Operation, remote: Remote, spec: HostSpec) -> None:
    """Writes the user's files before anything is downloaded, since a file may configure a repository or a CA."""
    await hosts.write_marker(remote, customised="unfinished")
    await _run(op, remote, "writing its files", host_steps.files(spec, early=True))


async def finish(op: Operation, remote: Remote, spec: HostSpec, facts: HostFacts) -> None:
    """Installs the packages, then the files, then the modules and sysctls.

    Packages create file owners and modules, files set the modules' options, and modules create sysctls.
    """
    packages = host_steps.packages(spec, spec.settings, requirements.platform(facts).family, spec.needs)
    await _run(op, remote, "installing its packages", packages)
    await _run(op, remote, "writing its files", host_steps.files(spec))
    await _run(op, remote, "applying its modules and sysctls", host_steps.kernel(spec))
    await hosts.write_marker(remote, customised=digest(spec))


async def _problems(remote: Remote, spec: HostSpec) -> set[str]:
    """Returns what is broken on the node. It logs in anew, since an open connection would hide a broken login."""
    fresh = dataclasses.replace(remote, connections=remote.connections.anew())
    try:
        return set(map(str, await hosts.problems(fresh, mirror=spec.settings.mirrors.kubernetes)))
    except SlipwayError as error:
        return {f"a new login fails: {error.cause}"}
    finally:
        fresh.connections.close()


async def _new_problems(op: Operation, remote: Remote, spec: HostSpec, earlier: set[str]) -> set[str]:
    await op.step("checking that the node still works")
    await retry.sleep(_KUBELET_SYNC_SECONDS)
    async for _ in retry.poll(45, pause=3):
        if not (problems := await _problems(remote, spec) - earlier):
            break
    return problems


@contextlib.asynccontextmanager
async def rolling_change(
    op: Operation, remote: Remote, spec: HostSpec, old: HostSpec, facts: HostFacts, state: HostState, damage: set[str]
) -> AsyncIterator[None]:
    """Holds a rollout slot while a running node's host settings change.

    If the change breaks the node, the `old` settings are put back and the rollout stops. A host with `damage` from an
    earlier attempt goes first and must be rid of it, or each attempt would break one more.
    """
    await op.step("waiting for other nodes to finish")
    async for _ in retry.poll(0 if damage else 1800):
        if not op.session.damaged:
            break
    if op.session.damaged and not damage:
        op.session.rollout.stop(f"{min(op.session.damaged)} is still broken")
    async with op.session.rollout.slot(spec.name, spec.batch):
        earlier = await _problems(remote, spec) - damage
        if earlier == {Problem.ETCD_PEER_UNHEALTHY} and not damage:
            raise remote.error(
                f"it is left as it is, because {Problem.ETCD_PEER_UNHEALTHY}",
                "Repair or remove that control plane first.",
            )
        yield
        if not (broken := await _new_problems(op, remote, spec, earlier)):
            return
        outcome, is_as_before, is_fixed = "It still has them.", False, False
        if digest(old) != digest(spec):
            try:
                await begin(op, remote, old)
                await finish(op, remote, old, facts)
                is_fixed = not await _new_problems(op, remote, spec, earlier)
                outcome = f"It has the earlier ones back, and {'works again' if is_fixed else 'is still broken'}."
                is_as_before = prepare.digest(old) == prepare.digest(spec) and old.settings == spec.settings
            except SlipwayError as error:
                outcome = f"The earlier ones could not be put back: {error.cause}"
        failure = SlipwayError(
            "\n".join(["its new files, packages, sysctls or modules broke the node:", *sorted(broken), outcome]),
            "Fix the setting or take it back, and run `pulumi up`. No further host was changed.",
            host=remote.label,
            step="applying its host settings",
        )
        state = state.model_copy(update={"damage": None if is_fixed else sorted(broken)})
        raise failure if is_as_before and is_fixed else UnfinishedError(failure, state)
