"""Renders containerd's configuration and registry files."""

import json
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import urlsplit

from slipway.host import shell
from slipway.host.containerd_facts import RuntimeFacts
from slipway.host.facts import HostMarker
from slipway.host.files import File, FileSet, containerd_config, proxy_values
from slipway.host.files.containerd_config import HOSTS, MergeResult
from slipway.rendering import render
from slipway.settings.cluster import Cluster
from slipway.settings.cluster import registries as servers
from slipway.settings.cluster.registries import Source
from slipway.settings.hosts.containerd import RUNC, Runtime


def _ca_path(registry: str, source: Source) -> str:
    return f"{HOSTS}/{registry}/{'ca' if source.is_mirror else 'registry-ca'}.crt" if source.ca_cert else ""


def _hosts_toml(registry: str, sources: Sequence[Source], header: Callable[[Source], str]) -> str:
    """Renders a registry's hosts.toml.

    containerd tries the registry itself last anyway, so it is listed only if it has a CA or a login.
    """
    hosts = {
        source.url: {
            "has_path": bool(urlsplit(source.url).path),
            "authority": _ca_path(registry, source),
            "authorization": header(source),
        }
        for source in sources
        if source.is_mirror or source.ca_cert or header(source)
    }
    return render("host/registry.toml", hosts=hosts) if hosts else ""


def registries(settings: Cluster) -> FileSet:
    """Returns the files in certs.d. containerd reads them on every pull, so a change needs no restart.

    Logins are in config.toml, but containerd ignores those for a pod with `imagePullSecrets`. Such secrets are not
    meant for a mirror, so a mirror's login is written here too.
    """
    files, logins = [], servers.logins(settings)

    def header(source: Source) -> str:
        return f"Basic {source.login}" if source.is_mirror and source.host in logins else ""

    for registry, sources in servers.sources(settings).items():
        if text := _hosts_toml(registry, sources, header):
            files.append(File(f"{HOSTS}/{registry}/hosts.toml", text, "600" if any(map(header, sources)) else "644"))
        files += [File(_ca_path(registry, source), source.ca_cert) for source in sources if source.ca_cert]
    return FileSet("host", files, prune=HOSTS)


def pull_logins(settings: Cluster, images: Iterable[str]) -> dict[str, shell.Value]:
    """The values of lib/containerd/registry.sh: parallel lists, by image and by server with a login."""
    names = ("login_images", "login_registries", "login_hosts", "login_marks", "login_urls", "login_authorities")
    rows, logins = [], servers.logins(settings)

    def placeholder(source: Source) -> str:
        return f"<authorization for {source.url}>" if source.host in logins else ""

    for image in images:
        registry, _, reference = image.partition("/")
        name, _, tag = reference.rpartition(":")
        sources = servers.sources_of(settings, registry)
        for source in filter(placeholder, sources):
            url = f"{source.api}/{name}/manifests/{tag}" + (f"?ns={registry}" if source.is_mirror else "")
            text = _hosts_toml(registry, sources, placeholder)
            rows.append((image, registry, text, placeholder(source), url, _ca_path(registry, source), source.login))
    return {name: [row[index] for row in rows] for index, name in enumerate((*names, "logins"))}


def is_adopted(marker: HostMarker) -> bool:
    return containerd_config.PATH in marker.kept.split()


def daemon(settings: Cluster, pause_image: str, outcome: MergeResult | None = None) -> FileSet:
    """Returns containerd's configuration files. Without `outcome`, the host is assumed to have no configuration."""
    outcome = outcome or containerd_config.merge(settings, pause_image, RuntimeFacts())
    names = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    variables = {name: value for name, value in zip(names, proxy_values(settings.proxy).values(), strict=True) if value}
    # The user's settings may hold secrets, and so may a file of the host's own.
    is_public = not (settings.containerd.on_host or servers.logins(settings))
    drop_in = render("host/containerd-dropin.conf", data_dir=settings.containerd.data_dir)
    files = [
        *(
            File(path, text, "644" if is_public and text.startswith(containerd_config.PLAIN) else "600")
            for path, text in outcome.files.items()
        ),
        File("/etc/slipway/proxy.env", render("host/containerd-proxy.env", variables=variables), "600"),
        File("/etc/systemd/system/containerd.service.d/slipway.conf", drop_in),
    ]
    return FileSet("host", files, "containerd")


def _program(runtime: Runtime) -> str:
    if runtime.type == RUNC or runtime.type.startswith("/"):
        return runtime.binary or ("runc" if runtime.type == RUNC else runtime.type)
    return "-".join(["containerd-shim", *runtime.type.split(".")[-2:]])


def configuration(
    settings: Cluster, outcome: MergeResult, digest: str, *, look_for_runtimes: bool
) -> dict[str, shell.Value]:
    """The values of containerd-config.sh."""
    files, own = daemon(settings, "", outcome).values, settings.containerd
    return {
        **{name: files[name] for name in ("paths", "modes", "contents")},
        "old_root": outcome.old_root,
        "new_root": outcome.new_root,
        "written": outcome.written,
        "settings": json.dumps(own.model_dump(exclude_defaults=True, exclude={"version"})),
        "digest": digest,
        "has_logins": bool(servers.logins(settings)),
        "programs": [_program(each) for each in own.runtimes.values() if look_for_runtimes],
    }
