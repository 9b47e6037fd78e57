"""Merges Slipway's keys into a host's own containerd configuration.

`imports` cannot do this, since a later file replaces a plugin's whole section in most versions of containerd. For
the same reason, an imported file that has one of Slipway's sections gets Slipway's keys too.
"""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from slipway.errors import SlipwayError
from slipway.host.containerd_facts import RuntimeFacts
from slipway.host.files import toml
from slipway.settings.cluster import Cluster, registries
from slipway.settings.core.base import dotted
from slipway.settings.hosts import containerd_keys as keys
from slipway.settings.hosts.containerd import RUNC, HostContainerd
from slipway.settings.hosts.containerd_keys import CRI, REGISTRY, RUNTIMES, SANDBOX, Key, Leaves

PATH = "/etc/containerd/config.toml"
HOSTS = "/etc/containerd/certs.d"
USUAL_ROOT = "/var/lib/containerd"
_SOCKET = "/run/containerd/containerd.sock"
PLAIN = "# Written by Slipway. containerd 2 reads this version 2 format too.\n"
_MERGED = "# Slipway has merged its settings into this file. It keeps the other keys, but no comments.\n"
_ROOT: Key = ("root",)
_BIN_DIR: Key = (*CRI, "cni", "bin_dir")
_BIN_DIRS: Key = (*CRI, "cni", "bin_dirs")
_CONFIG_PATH: Key = (*REGISTRY, "config_path")
_SNAPSHOTTER: Key = (*CRI, "containerd", "snapshotter")
_NEEDED: Leaves = {
    _BIN_DIR: "/opt/cni/bin",
    (*CRI, "cni", "conf_dir"): "/etc/cni/net.d",
    (*RUNTIMES, "runc", "runtime_type"): RUNC,
    (*RUNTIMES, "runc", "options", "SystemdCgroup"): True,
    _CONFIG_PATH: HOSTS,
}
# The contents of Debian's default file. Docker's only turns the CRI plugin off, and Ubuntu has none.
_DEBIAN_DEFAULTS: Leaves = {
    _BIN_DIR: "/usr/lib/cni",
    (*CRI, "cni", "conf_dir"): "/etc/cni/net.d",
    ("plugins", "io.containerd.internal.v1.opt", "path"): f"{USUAL_ROOT}/opt",
}
_USUAL_VALUES: tuple[object, ...] = (
    "",
    False,
    0,
    [],
    "/usr/lib/cni",
    USUAL_ROOT,
    "runc",
    f"{HOSTS}:/etc/docker/certs.d",
)
_OR_REPLACE = "To discard the host's own configuration, set `containerd.hostConfig: replace`."


@dataclass(frozen=True)
class MergeResult:
    """The result of merging Slipway's keys into a host's containerd configuration."""

    files: dict[str, str] = field(repr=False)
    """The new text of each file, by path. Files that need no change are left out."""
    written: str = field(repr=False)
    """The next `RuntimeFacts.written`: Slipway's keys, and the host's own values that they override."""
    old_root: str
    new_root: str
    loses_containers: bool
    notes: list[str]
    """A warning for each of the host's own values that is overridden."""


def chosen(own: HostContainerd) -> Leaves:
    """Translates a host's `containerd` settings into keys of config.toml."""
    leaves: Leaves = {_ROOT: own.data_dir} if own.data_dir else {}
    for name, runtime in own.under(HostContainerd()).runtimes.items():
        options: dict[str, Any] = {"BinaryName": runtime.binary} if runtime.binary else {}
        options |= {"SystemdCgroup": True} if runtime.type == RUNC else {}
        leaves |= keys.leaves({"runtime_type": runtime.type, "options": options | runtime.options}, (*RUNTIMES, name))
        leaves |= {(*CRI, "containerd", "default_runtime_name"): name} if runtime.default else {}
    leaves |= {keys.in_version_2(key): value for key, value in keys.leaves(own.config).items()}
    return {key: value for key, value in leaves.items() if value is not None}


def _wanted(settings: Cluster, pause: str, *, adopted: bool) -> Leaves:
    """Returns all keys that Slipway sets.

    An adopted host runs pods already, so it gets only what the stack asks for by name.
    """
    base = {SANDBOX: pause, **_NEEDED}
    if adopted:
        base = {_CONFIG_PATH: HOSTS} if any(each.ca_cert for each in settings.registries.values()) else {}
        if settings.containerd.runtimes:
            base |= {key: value for key, value in _NEEDED.items() if keys.is_below(key, RUNTIMES)}
    logins = {
        (*REGISTRY, "configs", host, "auth", "auth"): login for host, login in registries.logins(settings).items()
    }
    return base | logins | chosen(settings.containerd)


def loses_containers(before: Leaves, after: Leaves) -> bool:
    """Whether containers that run under one configuration could not go on, or not start again, under the other."""

    def storage(leaves: Leaves) -> tuple[str, str]:
        return (leaves.get(_ROOT) or USUAL_ROOT).rstrip("/"), leaves.get(_SNAPSHOTTER) or "overlayfs"

    def runtimes(leaves: Leaves) -> set[tuple[Any, ...]]:
        names = {key[4] for key in leaves if keys.is_below(key, RUNTIMES) and len(key) > 5} - {"runc"}
        parts = (("runtime_type",), ("options", "BinaryName"))
        return {(name, *(leaves.get((*RUNTIMES, name, *part)) or "" for part in parts)) for name in names}

    return storage(before) != storage(after) or bool(runtimes(before) - runtimes(after))


@dataclass(frozen=True)
class _File:
    version: int
    entries: Leaves
    """The file's values, by their keys in version 2 of the format."""

    @classmethod
    def parse(cls, path: str, text: str, usual_version: int = 2) -> "_File":
        try:
            document = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise SlipwayError(f"{path} is not TOML: {error}", f"Correct it. {_OR_REPLACE}") from None
        version, leaves = document.pop("version", None), keys.leaves(document)
        names = [key[1] for key in leaves if key[0] == "plugins" and len(key) > 1]
        names += [name for each in ("disabled", "required") for name in document.get(f"{each}_plugins", [])]
        if short := sorted({name for name in names if "." not in name} - {"cri"}):
            raise SlipwayError(
                f"{path} names the plugin {short[0]} as version 1 of the format did",
                f"Convert the file to version 2, or move its keys to `containerd.config`. {_OR_REPLACE}",
            )
        leaves = {CRI + key[2:] if key[:2] == ("plugins", "cri") else key: value for key, value in leaves.items()}
        version = version if isinstance(version, int) and version >= 2 else usual_version
        return cls(version, {keys.in_version_2(key): value for key, value in leaves.items()})

    def section(self, key: Key) -> Key:
        return keys.in_version(key, self.version)[: 2 if key[0] == "plugins" else None]

    def text(self, header: str) -> str:
        placed = {keys.in_version(key, self.version): value for key, value in self.entries.items()}
        return header + toml.dumps({"version": self.version, **keys.document(placed)})


def _read(files: Mapping[str, str], *, strict: bool) -> dict[str, _File]:
    parsed: dict[str, _File] = {}
    for path, text in ({PATH: ""} | dict(files)).items():
        try:
            parsed[path] = _File.parse(path, text, parsed[PATH].version if parsed else 2)
        except SlipwayError:
            if strict:
                raise
            parsed[path] = _File(2, {})
    return parsed


def _without_ours(entries: Leaves, ours: Leaves, theirs: Leaves) -> Leaves:
    kept = {key: value for key, value in entries.items() if key not in ours or ours[key] != value}
    kept |= {key: value for key, value in theirs.items() if key in entries and key not in kept}
    # A tool that rewrites the file fills in defaults for Slipway's runtimes. Remove those with the runtime.
    gone = {key[:5] for key in ours if keys.is_below(key, RUNTIMES) and key[5:] == ("runtime_type",)}
    return {
        key: value
        for key, value in kept.items()
        if key[:5] not in gone or key[4] == "runc" or (*key[:5], "runtime_type") in kept
    }


def _fit_for_kubernetes(entries: Leaves) -> Leaves:
    fit = dict(entries)
    if disabled := fit.get(("disabled_plugins",)):
        fit["disabled_plugins",] = [name for name in disabled if "cri" not in name.split(".")]
        if not fit["disabled_plugins",]:
            del fit["disabled_plugins",]
    for key, value in entries.items():
        if keys.is_below(key, RUNTIMES) and key[5:] == ("runtime_type",) and value == RUNC:
            fit[(*key[:5], "options", "SystemdCgroup")] = True
    if fit.get(_BIN_DIRS) and _NEEDED[_BIN_DIR] not in fit[_BIN_DIRS]:
        fit[_BIN_DIRS] = [_NEEDED[_BIN_DIR], *fit[_BIN_DIRS]]
    return fit


def _conflicts(path: str, own: Leaves, wanted: Leaves) -> Iterator[SlipwayError]:
    """Yields an error for each of the host's own settings that conflicts with Slipway's.

    containerd refuses the older ways to configure mirrors and CAs once it reads certs.d.
    """
    if _CONFIG_PATH in wanted:
        if mirrored := sorted({key[4] for key in own if keys.is_below(key, (*REGISTRY, "mirrors")) and own[key]}):
            yield SlipwayError(
                f"{path} has mirrors for {', '.join(mirrored)}, which containerd cannot combine with Slipway's",
                f"Move them to cluster.mirrors.registries, and delete them there. {_OR_REPLACE}",
            )
        if trusted := sorted({key[4] for key in own if keys.is_below(key, (*REGISTRY, "configs")) and "tls" in key}):
            yield SlipwayError(
                f"{path} has TLS settings for {', '.join(trusted)}, which containerd cannot combine with Slipway's",
                f"Move the CA certificates to cluster.registries, and delete those tables there. {_OR_REPLACE}",
            )
        if own.get(_CONFIG_PATH, "") not in (HOSTS, *_USUAL_VALUES):
            yield SlipwayError(
                f"{path} takes its registries from {own[_CONFIG_PATH]}, and Slipway from {HOSTS}",
                f"Move those files there or into cluster.mirrors.registries, and delete `config_path`. {_OR_REPLACE}",
            )
    if own.get(("grpc", "address")) not in (None, "", _SOCKET, f"/var{_SOCKET}"):
        yield SlipwayError(
            f"{path} has containerd listen on {own['grpc', 'address']}, and the kubelet needs {_SOCKET}",
            f"Delete `grpc.address` there. {_OR_REPLACE}",
        )


def _notes(path: str, own: Leaves, wanted: Leaves, ours: Leaves) -> Iterator[str]:
    for key, value in wanted.items():
        if key not in own or own[key] in (value, *_USUAL_VALUES) or (key in ours and own[key] == ours[key]):
            continue
        if key != SANDBOX or own[key].rpartition(":")[0] not in (value.rpartition(":")[0], "registry.k8s.io/pause"):
            yield f"{path} had a value of its own for {dotted(key[2:] or key)}, and Slipway's takes its place"


def _with_ours(file: _File, own: Leaves, wanted: Leaves) -> _File:
    entries = own | wanted
    # containerd takes the user and password before `auth`, and refuses `bin_dir` beside `bin_dirs`.
    logins = {key[:-1] for key in wanted if key[-2:] == ("auth", "auth")}
    entries = {key: value for key, value in entries.items() if key[:-1] not in logins or key in wanted}
    if _BIN_DIR in wanted and (own.get(_BIN_DIRS) or (file.version > 2 and not own.get(_BIN_DIR))):
        del entries[_BIN_DIR]
        entries |= {_BIN_DIR: ""} if own.get(_BIN_DIR) == "" else {}
    return _File(file.version, entries)


def merge(settings: Cluster, pause: str, facts: RuntimeFacts, *, adopted: bool = False) -> MergeResult:
    """Merges one host's `settings` into its containerd configuration. Raises if the two conflict."""
    replaces = settings.containerd.host_config == "replace"
    wanted = _wanted(settings, pause, adopted=adopted and not replaces)
    record = tomllib.loads(facts.written)
    ours, theirs = (keys.leaves(record.get(side, {})) for side in ("ours", "theirs"))
    if not (wanted or ours):
        return MergeResult({}, "", USUAL_ROOT, USUAL_ROOT, False, [])
    old = _read(facts.files, strict=not replaces)
    new: dict[str, _File] = {}
    texts: dict[str, str] = {}
    notes: list[str] = []
    covered: Leaves = {}
    for path, file in {PATH: old[PATH]}.items() if replaces else old.items():
        is_stock = path == PATH and file.entries == _DEBIAN_DEFAULTS and not adopted
        own = {} if replaces or is_stock else _without_ours(file.entries, ours, theirs)
        if conflict := next(_conflicts(path, own, wanted), None):
            raise conflict
        sections = set(map(file.section, file.entries))
        mine = {key: value for key, value in wanted.items() if path == PATH or file.section(key) in sections}
        notes += _notes(path, own, mine, ours)
        covered |= {key: own[key] for key in mine if key in own}
        own = _fit_for_kubernetes(own) if SANDBOX in wanted else own
        new[path] = _with_ours(_File(2, {}) if replaces else file, own, mine)
        if new[path] != file:
            texts[path] = new[path].text(PLAIN if own.keys() <= mine.keys() else _MERGED)
    before, after = (
        {key: value for file in each.values() for key, value in file.entries.items() if value != ""}
        for each in (old, new)
    )
    written = toml.dumps({"ours": keys.document(wanted), "theirs": keys.document(covered)})
    old_root, new_root = ((each.get(_ROOT) or USUAL_ROOT).rstrip("/") for each in (before, after))
    return MergeResult(texts, written, old_root, new_root, loses_containers(before, after), notes)


def _last_written(facts: RuntimeFacts) -> Leaves:
    return keys.leaves(tomllib.loads(facts.written).get("ours", {}))


def changed_keys(facts: RuntimeFacts, *, adopted: bool) -> dict[str, list[str]]:
    """Returns, by file, the keys that no longer have the value that Slipway gave them. Raises if one is not TOML."""
    # Release 0.1.0 kept no record of what it wrote.
    if not (ours := _last_written(facts) or ({} if adopted else _NEEDED)):
        return {}
    changed = {}
    for path, file in _read(facts.files, strict=True).items():
        mine = {key: value for key, value in ours.items() if path == PATH or key in file.entries}
        expected = _with_ours(file, file.entries, mine).entries
        if names := [key[-1] for key in mine if expected.get(key) != file.entries.get(key)]:
            changed[path] = names
    return changed


def sandbox_image(facts: RuntimeFacts) -> str:
    """Returns the sandbox image that Slipway configured, or an empty string if the host no longer tells."""
    return str(_last_written(facts).get(SANDBOX) or _read(facts.files, strict=False)[PATH].entries.get(SANDBOX, ""))
