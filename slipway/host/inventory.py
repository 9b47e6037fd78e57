"""The inventory of a host: every file that Slipway or its kubeadm writes there, and how each is watched.

A host keeps this table, and a copy of each watched file as it was last written (lib/inventory/base.sh). The rest of the
inventory follows from it: units are those that Slipway enabled, kernel settings and modules are what its files in
sysctl.d and modules-load.d say, and packages are those of `software.packages_of`.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from slipway.host import shell

Scope = Literal["host", "node"]
COMPONENTS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
MANIFESTS = "/etc/kubernetes/manifests"
KUBELET_KUBECONFIG = "/etc/kubernetes/kubelet.conf"
REPLACED = "/var/lib/slipway/inventory/replaced"
"""Where a repair keeps what it overwrites."""
_UNITS = "/etc/systemd/system"
_BIN = "/opt/slipway/bin"
_PKI = "/etc/kubernetes/pki"


class Watch(enum.StrEnum):
    """What counts as drift of a file, besides its absence."""

    CONTENT = enum.auto()
    """Any edit."""
    CREDENTIAL = enum.auto()
    """Damage. Anybody may renew it."""
    PRESENCE = enum.auto()
    """No edit."""
    PROGRAM = enum.auto()
    """Another size or time. It is too large to copy, so a repair fetches it again."""
    PLUGIN = enum.auto()
    """Nothing, since a pod network may bring its own build. A repair fetches it again."""
    NOTHING = enum.auto()
    """Not even its absence."""


class Writer(enum.StrEnum):
    """How to tell that a file at an entry's path is Slipway's."""

    SLIPWAY = enum.auto()
    """By its name."""
    KUBEADM = enum.auto()
    """By its name, unless another tool still runs this node's kubelet."""
    SHARED = enum.auto()
    """By the mark that `own` in lib/files.sh leaves. The user may have a file of this name."""


@dataclass(frozen=True)
class Entry:
    """One file, or several if `path` has a `*`."""

    path: str
    scope: Scope
    """When it is removed: `node` when the node leaves the cluster, `host` when the host is released."""
    reader: str = ""
    """The unit or the control-plane component that must restart after a repair."""
    watch: Watch = Watch.CONTENT
    writer: Writer = Writer.SLIPWAY

    def matches(self, path: str) -> bool:
        return fnmatchcase(path, self.path) and path.count("/") == self.path.count("/")


def _kubeadm(path: str, reader: str = "", watch: Watch = Watch.CONTENT) -> Entry:
    return Entry(path, "node", reader, watch, Writer.KUBEADM)


def _service(name: str, scope: Scope) -> list[Entry]:
    unit = f"slipway-{name}"
    return [Entry(f"{_BIN}/{name}", scope, unit), Entry(f"{_UNITS}/{unit}.service", scope, unit)]


def _job(name: str) -> list[Entry]:
    unit = f"slipway-{name}"
    timer = Entry(f"{_UNITS}/{unit}.timer", "node", f"{unit}.timer")
    return [Entry(f"{_BIN}/{name}", "node"), Entry(f"{_UNITS}/{unit}.service", "node"), timer]


FILES: tuple[Entry, ...] = (
    # The kernel, swap and the network managers.
    Entry("/etc/modules-load.d/slipway.conf", "host"),
    Entry("/etc/sysctl.d/zz-slipway*.conf", "host"),
    Entry(f"{_UNITS}/slipway-swap-off.service", "host"),
    Entry(f"{_UNITS}/*.d/slipway-swap-off.conf", "host"),
    Entry("/etc/systemd/networkd.conf.d/slipway.conf", "host"),
    Entry("/etc/systemd/network/00-slipway.network", "host"),
    Entry("/etc/systemd/network/*.d/slipway.conf", "host"),
    Entry("/etc/NetworkManager/conf.d/slipway.conf", "host"),
    # Programs. A link that leads to another version is the Node's drift.
    Entry("/opt/slipway/v*/bin/kubelet", "host", "kubelet", Watch.PROGRAM),
    *(Entry(f"/opt/slipway/v*/bin/{name}", "host", watch=Watch.PROGRAM) for name in ("kubeadm", "kubectl")),
    *(_kubeadm(f"/usr/local/bin/{name}", watch=Watch.PRESENCE) for name in ("kubeadm", "kubectl", "kubelet")),
    Entry(f"{_BIN}/etcd*tl", "host", watch=Watch.PROGRAM),
    *(
        Entry(f"/opt/cni/bin/{name}", "host", watch=Watch.PLUGIN)
        for name in ("bridge", "host-local", "loopback", "portmap")
    ),
    Entry(f"{_BIN}/forget-host", "host"),
    Entry("/etc/slipway/pod-networks", "host"),
    # containerd. Others add keys to config.toml, so `containerd_config.changed_keys` compares only Slipway's.
    Entry("/etc/containerd/config.toml", "host", "containerd", Watch.PRESENCE, Writer.SHARED),
    Entry("/etc/containerd/certs.d/*/*", "host", writer=Writer.SHARED),
    Entry("/etc/slipway/proxy.env", "host", "containerd"),
    Entry(f"{_UNITS}/containerd.service.d/slipway*.conf", "host", "containerd"),
    Entry("/etc/apt/preferences.d/slipway-containerd", "host"),
    *(
        Entry(f"/usr/local/bin/{name}", "host", "containerd", Watch.PRESENCE, Writer.SHARED)
        for name in ("containerd", "containerd-shim-runc-v2", "ctr", "runc")
    ),
    # The kubelet.
    Entry(f"{_UNITS}/kubelet.service", "node", "kubelet", writer=Writer.SHARED),
    Entry(f"{_UNITS}/kubelet.service.d/slipway-etcd-disk.conf", "node"),
    Entry(f"{_UNITS}/kubelet.service.d/*.conf", "host", "kubelet", writer=Writer.SHARED),
    Entry("/etc/slipway/kubelet.d/node.conf", "node", "kubelet"),
    *(
        _kubeadm(f"/var/lib/kubelet/{name}", "kubelet")
        for name in ("config.yaml", "instance-config.yaml", "kubeadm-flags.env")
    ),
    _kubeadm(KUBELET_KUBECONFIG, "kubelet", Watch.CREDENTIAL),
    _kubeadm(f"{_PKI}/ca.crt", "kubelet", Watch.CREDENTIAL),
    # The control plane. Earlier keys could not read Secrets that were written since, so an edit of the keys stays.
    *(_kubeadm(f"{MANIFESTS}/{name}.yaml", name) for name in COMPONENTS),
    _kubeadm("/etc/kubernetes/admin.conf", watch=Watch.CREDENTIAL),
    _kubeadm("/etc/kubernetes/controller-manager.conf", "kube-controller-manager", Watch.CREDENTIAL),
    _kubeadm("/etc/kubernetes/scheduler.conf", "kube-scheduler", Watch.CREDENTIAL),
    *(_kubeadm(f"{_PKI}/*.{kind}", "kube-apiserver", Watch.CREDENTIAL) for kind in ("crt", "key", "pub")),
    *(_kubeadm(f"{_PKI}/etcd/*.{kind}", "etcd", Watch.CREDENTIAL) for kind in ("crt", "key")),
    _kubeadm("/etc/kubernetes/encryption/config.json", "kube-apiserver", Watch.PRESENCE),
    Entry("/etc/kubernetes/slipway/*.json", "node", "kube-apiserver"),
    # The pod network and the API's address.
    Entry("/etc/cni/net.d/10-slipway.conflist", "node"),
    Entry("/etc/bird/bird.conf", "node", "bird", writer=Writer.SHARED),
    Entry("/etc/bird.conf", "node", "bird", writer=Writer.SHARED),
    Entry("/etc/keepalived/keepalived.conf", "node", "keepalived", writer=Writer.SHARED),
    Entry("/usr/libexec/keepalived/api-ready", "node", writer=Writer.SHARED),
    Entry("/etc/slipway/local-proxy.cfg", "node", "slipway-local-proxy"),
    Entry(f"{_UNITS}/slipway-local-proxy.service", "node", "slipway-local-proxy"),
    *_job("follow-control-planes"),
    *_service("routes", "node"),
    *_service("routes-ipv6", "node"),
    *_service("announce", "node"),
    *_service("router-routes", "host"),
    *_service("block-metadata", "host"),
    *_service("approve-kubelets", "node"),
    # Timers.
    *_job("renew-certificates"),
    *_job("scheduled-backup"),
    *_job("rotate-join-token"),
    # A rotation of the CAs writes these. The kubelet renews the first by itself, and the others go again.
    _kubeadm("/var/lib/kubelet/pki/kubelet-client-*", watch=Watch.NOTHING),
    _kubeadm(f"{_PKI}/next-keys", watch=Watch.NOTHING),
    _kubeadm("/etc/kubernetes/rotated.yaml", watch=Watch.NOTHING),
    # These belong to the user's own host settings, which lib/host-settings.sh compares.
    Entry("/etc/modules-load.d/slipway-custom.conf", "host", watch=Watch.NOTHING),
    Entry("/etc/sysctl.d/zzz-slipway-custom.conf", "host", watch=Watch.NOTHING),
    # These are the system's, and Slipway edits only a line.
    Entry("/etc/fstab", "host", watch=Watch.NOTHING),
    Entry("/etc/default/kubelet", "host", watch=Watch.NOTHING),
    Entry("/etc/sysconfig/kubelet", "host", watch=Watch.NOTHING),
    # Of this folder only the owner and the mode are watched, and only in a hardened cluster.
    Entry("/var/lib/etcd", "node", watch=Watch.NOTHING),
    # No node needs these. kubeadm advises moving super-admin.conf off the host.
    _kubeadm("/etc/kubernetes/super-admin.conf", watch=Watch.NOTHING),
    Entry("/opt/cni/bin/*", "host", watch=Watch.NOTHING),
    Entry("/opt/slipway/cni-*/*", "host", watch=Watch.NOTHING),
    Entry("/etc/containerd/config.toml.slipway-saved", "host", watch=Watch.NOTHING),
)
"""The first entry that matches a path counts. Slipway's own records, in /var/lib/slipway and /run, are not listed."""


def entry_of(path: str) -> Entry | None:
    return next((entry for entry in FILES if entry.matches(path)), None)


def values(packages: Sequence[str]) -> dict[str, shell.Value]:
    """Returns the values of take-inventory.sh."""
    watched = (entry for entry in FILES if entry.watch != Watch.NOTHING)
    return {"rows": [f"{each.watch} {each.scope} {each.writer} {each.path}" for each in watched], "packages": packages}
