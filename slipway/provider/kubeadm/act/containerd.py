"""Installs and configures containerd on a host."""

import dataclasses

from slipway.errors import SlipwayError
from slipway.host import software
from slipway.host import steps as host_steps
from slipway.host.facts import HostFacts
from slipway.host.files import containerd as containerd_files
from slipway.host.files import containerd_config
from slipway.host.files.containerd_config import MergeResult
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import batch, hosts, maintain
from slipway.provider.kubeadm.decide import plan
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster import Cluster, registries
from slipway.settings.versions import CONTAINERD_RELEASE


def outcome(remote: Remote, settings: Cluster, facts: HostFacts, pause: str = "") -> MergeResult:
    try:
        return containerd_config.merge(
            settings, pause, facts.runtime, adopted=containerd_files.is_adopted(facts.marker)
        )
    except SlipwayError as error:
        raise remote.error(error.cause, error.remedy) from None


def is_configured(op: Operation, remote: Remote, settings: Cluster, facts: HostFacts) -> bool:
    """Whether containerd still runs as this run's Host has configured it, with no runtime's program to look for."""
    if remote.name not in op.session.configured or "containerd" not in facts.active or settings.containerd.runtimes:
        return False
    merged = outcome(remote, settings, facts, containerd_config.sandbox_image(facts.runtime))
    return not (merged.files or plan.has_other_containerd(settings, facts))


async def configure(
    op: Operation, remote: Remote, settings: Cluster, facts: HostFacts, pause: str, *, drained: bool, last: bool
) -> None:
    """Writes containerd's configuration. A change that would lose containers is deferred until the node is `drained`.

    On the `last` call, the programs of the configured runtimes must be installed.
    """
    remote.redactor.learn(list(registries.logins(settings).values()))
    merged = outcome(remote, settings, facts, pause)
    if merged.loses_containers and not drained:
        unit = containerd_files.daemon(settings, pause, dataclasses.replace(merged, files={}))
        await hosts.install(remote, unit)
        return
    if merged.old_root != merged.new_root:
        await op.step(f"moving containerd's data to {merged.new_root}")
    values = containerd_files.configuration(settings, merged, plan.configured(settings), look_for_runtimes=last)

    async def warn(output: str) -> None:
        for line in [*merged.notes, *output.splitlines()]:
            await op.warn(f"{remote.name}: {line}.")

    await batch.submit(remote, "containerd-config", warn, limit=7200, **values)


async def release(
    op: Operation, remote: Remote, settings: Cluster, action: host_steps.Pinning, *, newest: bool
) -> None:
    await op.step(f"{action}ing containerd {CONTAINERD_RELEASE} from upstream")
    script, values = host_steps.containerd_release(settings, action, newest=newest)
    await remote.run(script, limit=2400, **values)


async def switch(op: Operation, remote: Remote, settings: Cluster, facts: HostFacts) -> None:
    """Installs the pinned version of containerd, or else upstream's release."""
    if settings.containerd.version:
        await maintain.pin_containerd(op, remote, settings, facts, "install")
    else:
        await release(op, remote, settings, "install", newest=software.has_earlier_release(settings, facts))
