"""Patches a node's operating system: containerd's version, package updates and the reboot."""

from typing import Literal

from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.host import retry
from slipway.host import steps as host_steps
from slipway.host.facts import HostFacts
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.decide.preflight import requirements
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster import Cluster

_BOOT_SECONDS = 1200  # a server's firmware alone may take ten minutes


async def pin_containerd(
    op: Operation, remote: Remote, settings: Cluster, facts: HostFacts, action: host_steps.Pinning
) -> None:
    doing = {"fetch": "fetching", "install": "installing", "release": "unpinning"}[action]
    await op.step(f"{doing} containerd {settings.containerd.version or ''}".strip())
    script, values = host_steps.containerd(settings, requirements.platform(facts).family, action)
    await remote.run(script, limit=2400, **values)


async def update_packages(
    op: Operation, remote: Remote, settings: Cluster, facts: HostFacts, action: Literal["fetch", "install"]
) -> None:
    await op.step(f"{action}ing package updates")
    await remote.run(
        "update-packages",
        limit=3600,
        family=requirements.platform(facts).family,
        action=action,
        pinned=bool(settings.containerd.version),
        **host_steps.cni_plugins(settings),
        **host_files.proxy_values(settings.proxy),
    )


async def reboot(op: Operation, remote: Remote) -> str:
    """Reboots the host, waits until it is back, and returns its new boot id."""
    await op.step("rebooting")
    earlier = (await hosts.observe(remote)).boot_id
    await remote.run("reboot")
    return await await_boot(remote, earlier)


async def await_boot(remote: Remote, earlier: str = "") -> str:
    """Waits until the host answers with a boot id other than the `earlier` one, and returns it."""
    async for _ in retry.poll(_BOOT_SECONDS, pause=2):
        try:
            await remote.connect(wait=1)  # with a wait, an earlier failure to connect is not taken for the answer
            if (boot_id := (await hosts.observe(remote)).boot_id) != earlier:
                return boot_id
            state = "it has not gone down"
        except SlipwayError as error:
            state = error.cause
    raise remote.error(
        f"it is not back from its reboot after {retry.scaled(_BOOT_SECONDS):.0f} s: {state}",
        "Look at its console. Once it runs, or its line is deleted, run `pulumi up` again.",
    )
