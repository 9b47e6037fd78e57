"""Validation of host settings and of patching."""

import fnmatch
import re
from collections.abc import Iterator, Mapping, Sequence

from slipway.settings.cluster import Cluster, patches
from slipway.settings.core import secret_marks
from slipway.settings.core.base import ENCRYPTED, Path, ValidationIssue, dotted
from slipway.settings.hosts import KUBELET_SYSCTLS, HostFile, HostSettings, containerd_validation
from slipway.settings.stack import Settings
from slipway.settings.versions import Version, oldest_containerd

_KUBECONFIGS = ("admin", "super-admin", "kubelet", "bootstrap-kubelet", "controller-manager", "scheduler")
_OWN_PACKAGES = {
    **dict.fromkeys(["containerd", "containerd.io"], "cluster.containerd.version"),
    **dict.fromkeys(["kubeadm", "kubectl", "kubelet"], "cluster.version"),
}
_TAKEN: dict[str, Sequence[str]] = {
    "Slipway or kubeadm keeps this; choose another path": (
        *(f"/etc/kubernetes/{name}.conf" for name in _KUBECONFIGS),
        *(f"/etc/kubernetes/{name}/*" for name in ("encryption", "manifests", "pki", "slipway", "tmp")),
        *(f"{folder}/slipway/*" for folder in ("/etc", "/opt", "/run", "/var/lib")),
        *(f"/etc/{folder}/*slipway*" for folder in ("apt", "cni", "modules-load.d", "sysctl.d", "systemd")),
        *(f"/usr/local/bin/{name}" for name in ("kubeadm", "kubectl", "kubelet")),
        "/var/lib/etcd/*",
    ),
    "Slipway writes this; use `containerd.config` instead": ("/etc/containerd/config.toml",),
    "Slipway writes this; use `kubelet` instead": (
        "/etc/systemd/system/kubelet.service",
        "/var/lib/kubelet/config.yaml",
        "/var/lib/kubelet/kubeadm-flags.env",
    ),
    "is the kernel's, and no file on a disk; use `sysctls`, or a file in /etc/tmpfiles.d": (
        "/proc/*",
        "/sys/*",
        "/dev/*",
    ),
}
# Pods have no network without those that are not the kubelet's.
_FIXED_SYSCTLS = {
    **KUBELET_SYSCTLS,
    "net.ipv4.ip_forward": "1",
    "net.ipv4.conf.all.forwarding": "1",
    "net.bridge.bridge-nf-call-iptables": "1",
    "net.bridge.bridge-nf-call-ip6tables": "1",
}
_FIXED_FOR_IPV6 = {
    "net.ipv6.conf.all.forwarding": "1",
    "net.ipv6.conf.all.disable_ipv6": "0",
    "net.ipv6.conf.default.disable_ipv6": "0",
}


def validate(settings: Settings) -> Iterator[ValidationIssue]:
    cluster = settings.cluster
    if not cluster:
        if settings.maintenance.revision:
            yield ValidationIssue(
                ("maintenance",), "Slipway patches only the nodes of a `cluster`; remove this", (("cluster",),)
            )
        return
    routed = settings.installed_network == "routed"
    fixed = _FIXED_SYSCTLS | (_FIXED_FOR_IPV6 if cluster.pod_cidr_ipv6 else {})
    narrower: dict[Path, HostSettings] = {("pools", name): pool for name, pool in settings.pools.items()}
    narrower |= {("nodes", name): settings.nodes[name] for name in settings.listed_nodes}
    taken = _TAKEN | {
        "cluster.mirrors.registries writes this; keep one of them": [
            f"/etc/containerd/certs.d/{registry}/*" for registry in cluster.mirrors.registries
        ],
        "cluster.registries writes this; keep one of them": [
            f"/etc/containerd/certs.d/{name}/hosts.toml" for name, each in cluster.registries.items() if each.ca_cert
        ],
        "Slipway writes this for `virtualIp`; remove it": ["/etc/keepalived/keepalived.conf"]
        if cluster.virtual_ip
        else [],
        "the routed network writes this; remove it": ["/etc/bird/bird.conf", "/etc/bird.conf"] if routed else [],
    }
    for where, section in {("cluster",): cluster, **narrower}.items():
        for path, file in section.files.items():
            yield from _file((*where, "files", path), path, file, taken)
        for name in sorted(name for name in _OWN_PACKAGES if section.packages.get(name)):
            yield ValidationIssue(
                (*where, "packages", name), f"Slipway installs this; choose its version with {_OWN_PACKAGES[name]}"
            )
        for name, value in section.sysctls.items():
            if (needed := fixed.get(name, value)) != value:
                yield ValidationIssue((*where, "sysctls", name), f"Kubernetes keeps this at {needed}; remove it")
    for where, section in narrower.items():
        yield from _kubelet((*where, "kubelet"), section, cluster)
    yield from containerd_validation.validate(cluster, narrower)
    yield from _secrets_in_user_data(settings)
    oldest = oldest_containerd(Version.parse(cluster.version))
    if cluster.containerd.version and Version.parse(cluster.containerd.version) < oldest:
        message = f"is too old for Kubernetes {cluster.version}; use {oldest} or newer"
        yield ValidationIssue(("cluster", "containerd", "version"), message, (("cluster", "version"),))


def _file(where: Path, path: str, file: HostFile, taken: Mapping[str, Sequence[str]]) -> Iterator[ValidationIssue]:
    if file.enabled and (file.content is None) == (file.file is None):
        yield ValidationIssue(where, "needs either `content` or `file`", ((*where, "content"), (*where, "file")))
    if re.fullmatch(r"(\.\.?|~)/\S+", file.content or ""):
        yield ValidationIssue(
            where, "would get this path as its text; write `{file: PATH}`, or end the text with a line break"
        )
    for message, patterns in taken.items():
        if any(fnmatch.fnmatchcase(path, pattern) for pattern in patterns):
            # Not at the entry itself, because issues about an encrypted value are not reported.
            yield ValidationIssue(where[:-1], f"{path}: {message}")
            return


def _kubelet(where: Path, section: HostSettings, cluster: Cluster) -> Iterator[ValidationIssue]:
    own = section.kubelet
    for path, _ in patches.paths_in(own.model_dump()):
        if dotted(path) in patches.OWNED["kubelet"]:
            yield ValidationIssue((*where, *path), patches.taken(patches.OWNED["kubelet"][dotted(path)]))
    for key in own.config.keys() & {"apiVersion", "kind", "healthzPort", "healthzBindAddress"}:
        yield ValidationIssue((*where, "config", key), "must be the same on every node; remove it here")
    if own.config and "config-dir" in cluster.kubelet.under(own).extra_args:
        yield ValidationIssue(
            (*where, "config"), "reaches the kubelet through `config-dir`, which `extraArgs` sets; keep one"
        )


def is_secret(text: str) -> bool:
    return text == ENCRYPTED or secret_marks.holds_secret(text)


def _secrets_in_user_data(settings: Settings) -> Iterator[ValidationIssue]:
    """Refuses secrets for autoscaled machines, which get all of their settings from user data."""
    for name, pool in settings.autoscaled_pools.items() if settings.cluster else ():
        assert settings.cluster
        host = settings.cluster.under(pool)
        files = {path: file for path, file in host.files.items() if file.secret or is_secret(file.content or "")}
        scripts = {"preJoinScript": host.pre_join_script, "postJoinScript": host.post_join_script}
        ways_out = {path: f"`files: {{{path}: false}}`" for path in files}
        ways_out |= {key: f'`{key}: ""`' for key, text in scripts.items() if text and is_secret(text)}
        ways_out |= containerd_validation.secrets(settings.cluster, pool, is_secret)
        for what, way_out in ways_out.items():
            yield ValidationIssue(
                ("pools", name),
                f"{what} is secret, and would reach these machines in user data, which pods can read from the "
                f"cloud's metadata service; leave it out here with {way_out}, or give the pool a `count`",
            )
