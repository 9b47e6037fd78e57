"""The scripts and values that apply the user's host settings, either over SSH or from user data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from slipway.contract.kubeadm import NodeSpec, PlacedFile, UserHostSettings
from slipway.errors import SlipwayError
from slipway.host import files as host_files
from slipway.host import shell, software, timeouts
from slipway.settings.cluster import Cluster, Proxy, registries
from slipway.settings.core.scalars import seconds
from slipway.settings.core.secret_marks import holds_secret
from slipway.settings.hosts import HostSettings
from slipway.settings.versions import CNI_RELEASE, CONTAINERD_RELEASE, Version, oldest_containerd
from slipway.text import normalize

Step = tuple[str, Mapping[str, shell.Value]]
Pinning = Literal["fetch", "install", "release"]


def customisation(host: HostSettings) -> UserHostSettings:
    """Returns the user's files, packages, sysctls and kernel modules from the resolved settings of one host."""
    files = {}
    for path, file in host.files.items():
        usual = "0600" if file.secret or holds_secret(file.content) else "0644"
        files[path] = PlacedFile(content=file.text, owner=file.owner, mode=file.mode or usual)
    return UserHostSettings(
        files=files, packages=list(host.packages), sysctls=host.sysctls, kernel_modules=list(host.kernel_modules)
    )


def files(own: UserHostSettings, *, early: bool = False) -> Step:
    """Returns the step that writes the user's files. `early` skips those whose owner a package has yet to create."""
    return "host-files", {
        "early": early,
        "paths": list(own.files),
        "contents": [normalize(file.content) for file in own.files.values()],
        "owners": [file.owner for file in own.files.values()],
        "modes": [file.mode for file in own.files.values()],
    }


def packages(own: UserHostSettings, settings: Cluster, family: str, needs: Sequence[str] = ()) -> Step:
    kept, proxy = software.packages_of(family, [*needs, "containerd"]), host_files.proxy_values(settings.proxy)
    return "host-packages", {"family": family, "packages": own.packages, "kept": kept, **proxy}


def kernel(own: UserHostSettings) -> Step:
    sysctls = {"names": list(own.sysctls), "values": list(own.sysctls.values())}
    return "host-kernel", {"modules": own.kernel_modules, **sysctls}


def containerd(settings: Cluster, family: str, action: Pinning) -> Step:
    version = settings.containerd.version or ""
    return "containerd", {
        "family": family,
        "version": version,
        "action": action,
        **host_files.proxy_values(settings.proxy),
    }


def containerd_release(settings: Cluster, action: Pinning, *, newest: bool = False) -> Step:
    """Returns the step that installs containerd from upstream's release.

    A containerd that the Kubernetes version supports is left alone, unless `newest` is set.
    """
    urls = software.releases(settings)
    return "containerd-release", {
        "version": str(CONTAINERD_RELEASE),
        "oldest": str(CONTAINERD_RELEASE if newest else oldest_containerd(Version.parse(settings.version))),
        "action": action,
        "containerd_urls": urls["containerd"],
        "runc_urls": urls["runc"],
        **host_files.proxy_values(settings.proxy),
    }


def cni_plugins(settings: Cluster) -> dict[str, shell.Value]:
    """The values of lib/cni.sh."""
    return {"cni_version": str(CNI_RELEASE), "cni_urls": software.releases(settings)["cniPlugins"]}


def hook(settings: Cluster, setting: str, text: str, *, node: str, role: str, must: bool = True) -> list[Step]:
    values: dict[str, shell.Value] = {
        "setting": setting,
        "text": normalize(text),
        "node": node,
        "role": role,
        "must": must,
    }
    return [("hook", {**values, **host_files.proxy_values(settings.proxy)})] if text.strip() else []


def drain_hook(spec: NodeSpec, name: str, reason: str) -> Step:
    hook = spec.hooks.given[name]
    # On a control plane, kubectl would send its requests to the proxy.
    proxy = spec.settings.proxy if hook.run_on == "node" else Proxy()
    return "drain-hook", {
        "hook": name,
        "text": normalize(hook.script),
        "seconds": timeouts.stretched(seconds(hook.timeout)),
        "node": spec.name,
        "role": spec.role,
        "reason": reason,
        **host_files.proxy_values(proxy),
    }


def unattended(
    settings: Cluster, pool: HostSettings, node: str
) -> Iterator[tuple[str, str, Mapping[str, shell.Value]]]:
    """Yields (stage, script, values) for the user's host settings. Each runs last in its stage of user-data.sh."""
    host = settings.under(pool)
    if secret := [path for path, file in host.files.items() if file.secret]:
        raise SlipwayError(f"{secret[0]} is secret, and user data is not.", "Leave it out of autoscaled pools.")
    if servers := registries.logins(settings.on_host(pool.containerd)):
        raise SlipwayError(
            f"The login for {next(iter(servers))} is secret, and user data is not.",
            "Leave it out of autoscaled pools, with `containerd: {registryLogins: false}`.",
        )
    own = customisation(host)
    if own.files:
        yield "host", *files(own, early=True)
    if any(path.startswith("/var/lib/kubelet/") for path in own.files):
        yield "reset", *files(own)  # kubeadm has emptied that folder
    for family in ("debian", "rhel"):
        if settings.containerd.version:
            yield f"packages-{family}", *containerd(settings, family, "install")
        elif family == "debian" and software.is_too_old(settings, software.OLDEST_PACKAGED):
            yield f"packages-{family}", *containerd_release(settings, "install")
        if own.packages:
            yield f"packages-{family}", *packages(own, settings, family)
    if any(file.owner != "root" for file in own.files.values()):
        yield "kernel", *files(own)
    if own.sysctls or own.kernel_modules:
        yield "kernel", *kernel(own)
    for step in hook(settings, "preJoinScript", host.pre_join_script or "", node=node, role="worker"):
        yield "runtime", *step
    # A failure in this stage would undo the join.
    for step in hook(settings, "postJoinScript", host.post_join_script or "", node=node, role="worker", must=False):
        yield "join", *step
