"""Takes a host's inventory, and restores what has drifted from it. It needs no API server."""

import contextlib
from collections.abc import AsyncIterator, Sequence

from slipway.contract import host_inputs
from slipway.contract.kubeadm import ClusterSpec, HostSpec
from slipway.errors import SlipwayError
from slipway.host import inventory, retry, software
from slipway.host.facts import HostFacts
from slipway.host.files import containerd_config
from slipway.host.node_problems import Problem
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import batch, containerd, hosts
from slipway.provider.kubeadm.decide import drift
from slipway.provider.kubeadm.decide.drift import Drift, Fix
from slipway.provider.kubeadm.decide.preflight import requirements
from slipway.provider.runtime.handler import Operation, gather_all

_SERVING = {"etcd", "kube-apiserver"}
_ELSEWHERE = (Fix.BY_HAND, Fix.APPLY_HOST_SETTINGS)


async def take_inventory(remote: Remote, facts: HostFacts, needs: Sequence[str] = ()) -> None:
    """From here on, the host records what each script writes. The files that it has already are taken as they are."""
    packages = software.packages_of(requirements.platform(facts).family, list(needs))
    await batch.submit(remote, "take-inventory", limit=900, **inventory.values(packages))


async def take_inventories(op: Operation, spec: ClusterSpec) -> None:
    """Takes the inventory of hosts that an earlier release prepared."""

    async def take(remote: Remote) -> None:
        try:
            if (facts := await hosts.observe(remote)).marker.cluster == spec.cluster_id:
                await take_inventory(
                    remote, facts, host_inputs.needs(spec.settings, spec.roster[remote.name].role, None)
                )
        except SlipwayError as error:
            await op.warn(f"The files of {remote.name} are not watched until its Host is next updated: {error.cause}")

    await op.step("taking the hosts' inventories")
    await gather_all(*(take(op.remote(*member)) for member in spec.roster.items() if not member[1].in_maintenance))


def needs_preparation(found: Sequence[Drift]) -> bool:
    return any(each.fix in (Fix.FETCH_PROGRAM, Fix.PREPARE_HOST) for each in found)


async def restore(op: Operation, remote: Remote, spec: HostSpec, facts: HostFacts, found: Sequence[Drift]) -> None:
    """Repairs a host. If it `needs_preparation`, call this again after that, for the units to start."""
    held = await _held_back(op, remote, found)
    if not (found := [each for each in found if each.fix not in _ELSEWHERE and each.restarts not in held]):
        return

    def subjects(*fixes: Fix) -> list[str]:
        return [each.subject for each in found if each.fix in fixes]

    entries = map(inventory.entry_of, subjects(Fix.RESTORE_FILE, Fix.FETCH_PROGRAM))
    readers = sorted({entry.reader for entry in entries if entry and entry.reader})
    prepares = needs_preparation(found)
    async with _one_at_a_time(op, remote, found) if drift.restarts(found) else contextlib.nullcontext():
        await op.step("repairing the host")
        output = await remote.run(
            "repair",
            limit=1200,
            files=subjects(Fix.RESTORE_FILE),
            modes=subjects(Fix.RESTORE_MODE),
            programs=subjects(Fix.FETCH_PROGRAM),
            readers=readers,
            units=subjects(Fix.START_UNIT),
            held=sorted(held),
            kernel=bool(subjects(Fix.LOAD_KERNEL_SETTINGS)),
            prepares=prepares,
        )
        for line in output.splitlines():
            await op.warn(f"{remote.name}: {line}")
        if subjects(Fix.CONFIGURE_CONTAINERD) and not prepares:
            pause = containerd_config.sandbox_image(facts.runtime)
            pause = pause or (await hosts.image_names(remote, str(facts.kubelet), spec.images))["pause"]
            await containerd.configure(op, remote, spec.settings, facts, pause, drained=False, last=False)
    # The Cluster and the Nodes come next, and check the health of every node.
    if facts.marker.phase == "joined" and not prepares and {"containerd", "kubelet"} & set(subjects(Fix.START_UNIT)):
        await _new_problems(op, remote, set(), seconds=45)


def _indispensable(found: Sequence[Drift], problems: set[Problem]) -> set[str]:
    """Returns the components that the repair would restart, but that the cluster cannot do without now."""
    if Problem.ETCD_PEER_UNHEALTHY not in problems:
        return set()
    serving = {"etcd"} if Problem.API_SERVER_NOT_READY in problems else _SERVING
    return serving & {each.restarts for each in found}


async def _held_back(op: Operation, remote: Remote, found: Sequence[Drift]) -> set[str]:
    """Waits for the repairs of broken control planes, and returns what must still not restart.

    It does not fail, because the other control plane may need its Node's update, or its removal, later in the run.
    """
    if _SERVING.isdisjoint(each.restarts for each in found):
        return set()
    await op.step("checking etcd's health")
    async for _ in retry.poll(180, pause=3):
        if not (held := _indispensable(found, await hosts.problems(remote))):
            return set()
    await op.warn(
        f"{remote.name} does not restart {' or '.join(sorted(held))} while {Problem.ETCD_PEER_UNHEALTHY}. "
        "Run `pulumi up` again once that control plane is repaired or removed."
    )
    return held


@contextlib.asynccontextmanager
async def _one_at_a_time(op: Operation, remote: Remote, found: Sequence[Drift]) -> AsyncIterator[None]:
    """Holds the only rollout slot while something that runs is restarted, and stops the rollout if that breaks it."""
    await op.step("waiting for other nodes to finish")
    async with op.session.rollout.slot(remote.name):
        if _indispensable(found, earlier := await hosts.problems(remote)):
            raise remote.error(f"it is not repaired, because {Problem.ETCD_PEER_UNHEALTHY}", "Run `pulumi up` again.")
        yield
        # A host that was broken could not tell these.
        unknown = {Problem.ETCD_PEER_UNHEALTHY, *([Problem.NOT_READY] if Problem.API_UNREACHABLE in earlier else [])}
        if broken := await _new_problems(op, remote, earlier | unknown, seconds=180):
            raise remote.error(
                f"after its repair, {' and '.join(sorted(broken))}",
                f"The node may depend on an edit. The files as they were are below {inventory.REPLACED} on the host. "
                "Put the edit in the stack file, and run `pulumi up`. No further host was restarted.",
            )


async def _new_problems(op: Operation, remote: Remote, earlier: set[Problem], *, seconds: float) -> set[Problem]:
    await op.step("checking that the node works")
    async for _ in retry.poll(seconds, pause=2):
        if not (problems := await hosts.problems(remote) - earlier):
            break
    return problems
