"""Basic operations on one host: observing it, writing its marker, installing files and resetting it."""

import time
from collections.abc import Mapping

from slipway.host.facts import HostFacts, Interface
from slipway.host.files import FileSet, kubeadm_config
from slipway.host.node_problems import Problem
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import batch
from slipway.provider.kubeadm.decide.preflight import clock
from slipway.settings.cluster import Cluster


async def observe(remote: Remote, *, wait: bool = False, with_inventory: bool = False) -> HostFacts:
    """Returns a host's facts. With `wait`, it first waits for cloud-init and for any script that is still running."""
    output = await remote.run("observe", settle=wait, with_inventory=with_inventory, limit=1500 if wait else 120)
    return HostFacts.parse(output, time.time())


async def problems(remote: Remote, *, mirror: str = "localhost") -> set[Problem]:
    """Returns what keeps the host from working as a node."""
    output = await remote.run("node-problems", limit=120, name=remote.name, mirror=mirror)
    return {Problem[name] for name in output.split()}


def check_clock(remote: Remote, settings: Cluster, facts: HostFacts) -> None:
    """Raises if the host's clock is off. Call it before the host issues certificates or has to trust new ones."""
    if error := clock.skew_error(settings, facts):
        raise remote.error(error.cause, error.remedy)


async def write_marker(remote: Remote, **entries: str) -> None:
    """Writes entries of the host marker, in the given order."""
    await batch.submit(remote, "write-marker", keys=list(entries), values=list(entries.values()))


async def install(remote: Remote, *file_sets: FileSet) -> None:
    for file_set in file_sets:
        await batch.submit(remote, "files", limit=900, **file_set.values)


async def reset(remote: Remote, cluster_id: str, *, keep_data: bool = False) -> None:
    await remote.run("reset", cluster_id=cluster_id, name=remote.name, keep_data=keep_data)


async def image_names(remote: Remote, version: str, images: Mapping[str, object]) -> dict[str, str]:
    """The images that this version runs, by short name, as its own kubeadm lists them."""
    config = kubeadm_config.as_file(kubeadm_config.images_configuration(version, dict(images)))
    listed = await remote.run("image-names", version=version, config=config)
    return {image.rpartition("/")[2].partition(":")[0]: image for image in listed.split()}


def interface(remote: Remote, facts: HostFacts, address: str) -> Interface:
    if address not in facts.interfaces:
        raise remote.error(f"it no longer has the address {address}", "Give it back, or change `privateAddress`.")
    return facts.interfaces[address]
