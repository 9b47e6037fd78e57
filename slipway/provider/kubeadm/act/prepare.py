"""Making a host ready to join, or ready for a new version. A running node is not disturbed."""

import asyncio

from slipway.contract import effects
from slipway.contract.kubeadm import HostSpec
from slipway.host import files as host_files
from slipway.host import retry, software
from slipway.host import steps as host_steps
from slipway.host.facts import HostFacts
from slipway.host.files import containerd as containerd_files
from slipway.host.remote import Remote, ScriptError
from slipway.maps import lookup
from slipway.provider.kubeadm.act import batch, hosts, maintain
from slipway.provider.kubeadm.act import containerd as act_containerd
from slipway.provider.kubeadm.decide import plan
from slipway.provider.kubeadm.decide.preflight import requirements
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster import Cluster, registries
from slipway.settings.core.effects import Effect

_WORKER_IMAGES = ("pause", "kube-proxy")
_STALL_SECONDS = 180


def digest(spec: HostSpec) -> str:
    """Defaults are left out, so that a release which adds a setting prepares no host again."""
    written, paths = spec.settings.model_dump(exclude_defaults=True), effects.SETTINGS.paths(Effect.PREPARE_HOST)
    sources = {path: value for path in paths if (value := lookup(written, path)) is not None}
    routes = [spec.routers, spec.gateway] if spec.routers else []
    return plan.digest(
        [spec.version, spec.role, sorted(spec.needs), spec.images, sources, *routes, *spec.metadata_service]
    )


def what_is_missing(spec: HostSpec, facts: HostFacts) -> str | None:
    if not facts.marker.cluster:
        return "the host was wiped"
    if spec.version not in facts.fetched:
        return f"the binaries of {spec.version} are missing"
    if "containerd" not in facts.active:
        return "containerd is not running"
    return None if facts.marker.prepared == digest(spec) else "it was prepared with other settings"


async def _choose_containerd(op: Operation, remote: Remote, settings: Cluster, facts: HostFacts) -> bool:
    """Returns whether the host needed more than the package. A running node only fetches, and switches in its slot."""
    if pin := settings.containerd.version:
        waits = facts.marker.phase and str(facts.containerd) != pin
        await maintain.pin_containerd(op, remote, settings, facts, "fetch" if waits else "install")
    elif facts.marker.pinned:
        await maintain.pin_containerd(op, remote, settings, facts, "release")
    if is_too_old := software.is_too_old(settings, facts.containerd):
        await act_containerd.release(op, remote, settings, "fetch" if facts.marker.phase else "install", newest=False)
    return bool(pin or facts.marker.pinned or is_too_old)


async def prepare(op: Operation, remote: Remote, spec: HostSpec, facts: HostFacts) -> None:
    platform, settings = requirements.platform(facts), spec.settings
    proxy = host_files.proxy_values(settings.proxy)
    remote.redactor.learn(list(registries.logins(settings).values()))
    for file_set in (host_files.host(settings), containerd_files.registries(settings)):
        await hosts.install(remote, file_set.without(facts.marker.kept))
    if spec.routers:
        await hosts.install(remote, host_files.router_routes(spec.routers, spec.gateway))

    await op.step("installing packages")
    packages = software.packages(platform.family, facts, spec.needs)
    plugins = host_steps.cni_plugins(settings)
    await batch.submit(remote, "packages", limit=2400, family=platform.family, packages=packages, **plugins, **proxy)

    await op.step("setting up the kernel")
    await batch.submit(remote, "kernel", keep_swap=settings.kubelet.config.get("failSwapOn") is False)
    if spec.metadata_service:
        await hosts.install(remote, host_files.metadata_block(spec.metadata_service))

    await op.step(f"fetching Kubernetes {spec.version}")
    url = f"{settings.mirrors.kubernetes}/v{spec.version}/bin/linux/{platform.architecture}"
    await batch.submit(remote, "binaries", limit=1800, version=spec.version, url=url, **proxy)
    # containerd's package may have brought a configuration.
    images, now = await asyncio.gather(hosts.image_names(remote, spec.version, spec.images), hosts.observe(remote))
    if await _choose_containerd(op, remote, settings, now):
        now = await hosts.observe(remote)

    # On a running node, containerd restarts only while the node holds a rollout slot.
    if not facts.marker.phase or "containerd" not in facts.active:
        await op.step("configuring containerd")
        await act_containerd.configure(
            op, remote, settings, now, images["pause"], drained=not facts.marker.phase, last=False
        )
    if not facts.marker.phase:
        op.session.configured.add(spec.name)

    await op.step("pulling images")
    if spec.role == "worker":
        images = {name: images[name] for name in _WORKER_IMAGES}
    wanted = {"images": list(images.values()), "etcd_image": images.get("etcd", "")}
    logins = containerd_files.pull_logins(settings, images.values())
    stall = max(round(retry.scaled(_STALL_SECONDS)), 15)
    await batch.submit(remote, "images", limit=1800, patience=stall, **wanted, **logins, **proxy)
    if spec.role == "control-plane":
        remote = await batch.caught_up(remote)
        try:
            await remote.run("can-restore")
        except ScriptError as error:
            await op.warn(f"A backup could not be restored on {spec.name}: {error.cause}.\n{error.remedy}")
    await hosts.write_marker(remote, prepared=digest(spec))
