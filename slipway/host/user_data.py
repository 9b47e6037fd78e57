"""The user data with which a blank machine joins by itself, built from the scripts that prepare other nodes."""

import base64
import gzip
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from slipway.host import files as host_files
from slipway.host import firewall_rules, shell, software
from slipway.host import steps as host_steps
from slipway.host.containerd_facts import RuntimeFacts
from slipway.host.files import containerd as containerd_files
from slipway.host.files import containerd_config, kubeadm_config, local_proxy
from slipway.settings.cluster import Cluster
from slipway.settings.hosts import HostSettings
from slipway.settings.pools import METADATA_BLOCKED

_MARK = "slipway-found-at-boot"
# Stages that share code compress well only if they are adjacent. user-data.sh sets the order in which they run.
_COMPRESSION_ORDER = (
    "join",
    "reset",
    "kernel",
    "image-names",
    "host",
    "runtime",
    "packages-debian",
    "packages-rhel",
    "binaries",
)


def _placeholder(name: str) -> str:
    """Returns a placeholder for a value that only the machine knows. user-data.sh fills it in."""
    return f"{_MARK}-{name}-"


@dataclass(frozen=True, kw_only=True)
class NodeBootstrapConfig:
    """What a new machine needs to know in order to join the cluster by itself at its first boot."""

    settings: Cluster
    """The `cluster` section."""
    authority_hash: str
    """The hash of the cluster's CA, from `ClusterHandle.authority_hash`."""
    labels: Mapping[str, str]
    """The labels of its Node."""
    taints: Sequence[str]
    """The taints of its Node."""
    private_network: str
    """The network that holds its private address."""
    provider_prefix: str = ""
    """The start of its Node's `providerID`. cloud-init's instance id is appended."""
    routers: Sequence[str] = ()
    """BGP routers that it reaches through its gateway to `private_network`."""
    api_servers: Sequence[str] = ()
    """`ClusterHandle.api_servers`, with which its local proxy starts. It follows the cluster's list from then on."""
    metadata_service: Sequence[str] = ()
    """Each `host:port` at which the cloud serves this user data. Only pods in the host's network may reach these."""
    pool: HostSettings = field(default_factory=HostSettings)
    """Its pool's host settings, which override the cluster's."""


def _steps(bootstrap: NodeBootstrapConfig) -> Iterator[tuple[str, str, Mapping[str, shell.Value]]]:
    settings = bootstrap.settings.on_host(bootstrap.pool.containerd)
    version, proxy = settings.version, host_files.proxy_values(settings.proxy)
    # An autoscaled machine is deleted and never unmanaged, so it does not need forget-host, which is the largest file.
    host = host_files.host(settings)
    host = replace(host, files=[file for file in host.files if not file.path.endswith("/forget-host")])
    for file_set in (host, containerd_files.registries(settings)):
        if file_set.files:
            yield "host", "files", file_set.values
    if bootstrap.routers:
        yield "host", "files", host_files.router_routes(bootstrap.routers, _placeholder("gateway")).values
    for name in ("firewalld", "ufw") if settings.firewall.manage else ():
        sources = [bootstrap.private_network, *settings.firewall.node_networks]
        commands = [shlex.join(words) for words in firewall_rules.commands(name, "worker", settings, sources)]
        yield "host", "firewall", {"firewall": name, "commands": commands, "digest": "user-data"}
    plugins = host_steps.cni_plugins(settings)
    for family in ("debian", "rhel"):
        packages = software.packages_of(family, ["containerd", *(["haproxy"] if bootstrap.api_servers else [])])
        yield f"packages-{family}", "packages", {"family": family, "packages": packages, **plugins, **proxy}
    yield "kernel", "kernel", {"keep_swap": settings.under(bootstrap.pool).kubelet.config.get("failSwapOn") is False}
    labels = {**bootstrap.labels, **settings.containerd.labels}
    if bootstrap.metadata_service:
        labels[METADATA_BLOCKED] = "true"
        yield "kernel", "files", host_files.metadata_block(bootstrap.metadata_service).values
    url = f"{settings.mirrors.kubernetes}/v{version}/bin/linux/{_placeholder('architecture')}"
    yield "binaries", "binaries", {"version": version, "url": url, **proxy}
    images = kubeadm_config.images_configuration(version, kubeadm_config.image_settings(settings))
    yield "image-names", "image-names", {"version": version, "config": kubeadm_config.as_file(images)}
    if settings.containerd.host_config != "replace":
        yield "runtime", "containerd-unconfigured", {}
    if settings.containerd.data_dir:  # the machine's image may hold images
        outcome = containerd_config.merge(settings, _placeholder("pause"), RuntimeFacts())
        values = containerd_files.configuration(settings, outcome, "", look_for_runtimes=False)
        yield "runtime", "containerd-config", values
    else:
        yield "runtime", "files", containerd_files.daemon(settings, _placeholder("pause")).values
    for file_set in local_proxy.file_sets(bootstrap.api_servers) if bootstrap.api_servers else ():
        yield "runtime", "files", file_set.values
    yield "runtime", "files", host_files.kubelet(settings, bootstrap.pool.kubelet).values

    config = kubeadm_config.Configuration(
        settings=settings,
        endpoint=_placeholder("endpoint"),
        external_endpoint=None,
        name=_placeholder("name"),
        address=_placeholder("address"),
        taints=bootstrap.taints,
        provider_id=_placeholder("provider"),
        kubelet=bootstrap.pool.kubelet,
        labels=labels,
    )
    document = kubeadm_config.as_file(config.unattended_join(_placeholder("token"), bootstrap.authority_hash))
    yield "join", "join", {"version": version, "config": document, "discovery": "", "authorities": ""}
    yield "reset", "undo-join", {}
    yield from host_steps.unattended(settings, bootstrap.pool, _placeholder("name"))


def _values(bootstrap: NodeBootstrapConfig, token: str, endpoint: str) -> tuple[dict[str, shell.Value], list[str]]:
    steps = [(name, shell.compose(source, values)) for name, source, values in _steps(bootstrap)]
    steps.sort(key=lambda step: _COMPRESSION_ORDER.index(step[0]))
    values: dict[str, shell.Value] = {
        "token": token,
        "endpoint": endpoint,
        "private_network": bootstrap.private_network,
        "provider_prefix": bootstrap.provider_prefix,
        "mark": _MARK,
        "step_names": [name for name, _ in steps],
    }
    return values, [text for _, text in steps]


def script(bootstrap: NodeBootstrapConfig, *, token: str, endpoint: str) -> str:
    """Returns user data that prepares a blank machine and joins it to the cluster.

    The result can safely pass through a template engine. All text from the settings is in base64, so only `token` and
    `endpoint` can hold template expressions.

    Args:
        bootstrap: The settings of the cluster and of the new node.
        token: The bootstrap token, or a template expression that yields it.
        endpoint: The API server's `host:port`, or a template expression that yields it.
    """
    values, steps = _values(bootstrap, token, endpoint)
    return shell.compose("user-data", {**values, "steps": [base64.b64encode(text.encode()).decode() for text in steps]})


def plain_script(bootstrap: NodeBootstrapConfig, *, token: str, endpoint: str) -> str:
    """Returns the same user data as `script` without base64. It compresses far better, but is not safe in a template.

    Args:
        bootstrap: The settings of the cluster and of the new node.
        token: The bootstrap token. If it is empty, shell code before this script must set `fetched_token`.
        endpoint: The API server's `host:port`.
    """
    values, steps = _values(bootstrap, token, endpoint)
    return shell.compose("plain-user-data", {**values, "plain_steps": steps})


def packed_script(bootstrap: NodeBootstrapConfig, *, token: str, endpoint: str, first: str = "") -> str:
    """Returns the same user data as `plain_script`, compressed inside a script that unpacks it.

    Args:
        bootstrap: The settings of the cluster and of the new node.
        token: The bootstrap token, or a placeholder for it. Nothing else is left as plain text.
        endpoint: The API server's `host:port`.
        first: A bash script that must succeed before anything else runs.
    """
    whole = f"bash -s <<<{shlex.quote(first)} || exit\n" + plain_script(bootstrap, token="", endpoint=endpoint)
    packed = base64.b64encode(gzip.compress(whole.encode(), mtime=0)).decode()
    return shell.compose("packed-user-data", {"token": token, "packed": packed})
