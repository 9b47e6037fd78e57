"""One entry of `spec.hosts`: its login, the flags of `k0s install`, its files and its hooks."""

import glob
import posixpath
import re
import shlex

from slipway.cli.importing import secret_patterns
from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.setting import Setting, read_text
from slipway.errors import SlipwayError
from slipway.settings.core.base import Path

_ROLES = {"worker": "worker", **dict.fromkeys(("controller", "controller+worker", "single"), "control-plane")}
_HOOKS: dict[Path, tuple[str, ...]] = {
    ("preJoinScript",): ("apply.before", "install.before"),
    ("postJoinScript",): ("install.after", "apply.after"),
    ("hooks", "beforeDrain"): ("upgrade.before",),
    ("hooks", "afterUncordon"): ("upgrade.after",),
}
_PROXY = {"http_proxy": "http", "https_proxy": "https"}
_MANIFESTS = re.compile(r"/var/lib/k0s/manifests/([^/]+)/")
_OF_K0S = "it concerns k0s itself, which Slipway does not install"


def convert(draft: Draft, host: Setting, profiles: Setting) -> list[str]:
    """Returns the components of k0s that the host's flags disable."""
    if host["reset"].on or host["winrm"] or host["winRM"]:
        draft.skip(host, "it is marked for removal" if host["reset"].on else "Slipway does not manage Windows hosts")
        return []
    flags = draft.parsed(host["installFlags"], kubernetes.parse_flags(each.text for each in host["installFlags"].items))
    ssh = host["ssh"] or host["openSSH"]
    role = _ROLES.get(host["role"].text, host["role"].text)
    name = host["hostname"].text or kubernetes.node_name(ssh["address"].text, role, draft)
    node = draft.add_node(name, host["hostname"], role, host["role"])
    draft.convert((*node, "address"), ssh["address"])
    draft.convert((*node, "privateAddress"), host["privateAddress"])
    kubernetes.login(draft, node, ssh["user"], ssh["port"], ssh["keyPath"], "root" if host["ssh"] else None)
    draft.convert((*node, "ssh", "hostKey"), ssh["hostKey"])
    keys = {"address": "address", "user": "user", "port": "port", "privateKeyFile": "keyPath", "hostKey": "hostKey"}
    kubernetes.bastion(draft, node, {ours: ssh["bastion"][theirs] for ours, theirs in keys.items()}, "root")
    draft.skip(host["localhost"], "Slipway logs in by SSH, so the node needs an `address`")

    untainted = [each for each in (host["noTaints"], flags["no-taints"]) if each.on]
    works = host["role"].text == "controller+worker" or flags["enable-worker"].on
    if host["role"].text == "single" or flags["single"].on or (works and untainted):
        draft.put((*node, "schedulable"), True, *untainted, flags["single"], flags["enable-worker"])
    elif works:
        draft.put((*node, "schedulable"), False, host["noTaints"], flags["enable-worker"])
    labels = draft.parsed(flags["labels"], kubernetes.pairs(flags["labels"].words))
    draft.copy_entries((*node, "labels"), labels)
    for taint in flags["taints"].words:
        kubernetes.taint(draft, node, taint, flags["taints"])
    for profile in profiles.items:
        if profile["name"].text == (flags["profile"].text or "default"):
            draft.put((*node, "role"), role, profile["name"], flags["profile"])
            kubernetes.kubelet_config(draft, node, profile["values"].entries)
    extra = flags["kubelet-extra-args"]
    kubernetes.flags(draft, node, "kubelet", draft.parsed(extra, kubernetes.parse_flags([extra.text])))

    for each in host["environment"].entries:
        if each.key.lower() in _PROXY:
            draft.convert(
                ("cluster", "proxy", _PROXY[each.key.lower()]),
                each,
                lambda url: url if "://" in url else f"http://{url}",
            )
        elif each.key.lower() == "no_proxy" and each.words:
            draft.extend(("cluster", "proxy", "noProxy"), each.words, each)
    for each in host["files"].items:
        _file(draft, node, each)
    _hooks(draft, node, host["hooks"])
    return flags["disable-components"].words


def _file(draft: Draft, node: Path, entry: Setting) -> None:
    source, folder, name = entry["src"], entry["dstDir"].text, entry["dst"].text
    matches = sorted(glob.glob(source.text, root_dir=draft.folder)) if source.text else [""]  # noqa: PTH207
    if "://" in source.text:
        draft.skip(entry, "`files` takes no URL; download it in `preJoinScript`")
    elif not matches:
        draft.skip(entry, "no such file is on this computer")
    else:
        targets = {posixpath.join(folder, name or posixpath.basename(each)): each for each in matches}
        if why := next(filter(None, (_refusal(draft, *each) for each in targets.items())), None):
            draft.skip(entry, why)
            return
        for target, local in targets.items():
            _place(draft, node, entry, posixpath.normpath(target), local)


def _refusal(draft: Draft, target: str, local: str) -> str | None:
    if not target.startswith("/"):
        return "`files` needs a whole path, and this one starts at the user's home"
    if target.startswith(("/var/lib/k0s/", "/etc/k0s/")) and not _MANIFESTS.match(target):
        return _OF_K0S
    try:
        if local:
            read_text(draft.folder / local)
    except SlipwayError:
        return "`files` takes only text files; have `preJoinScript` download others"
    return None


def _place(draft: Draft, node: Path, entry: Setting, target: str, local: str) -> None:
    sources = [entry[key] for key in ("name", "dst", "dstDir", "src" if local else "data")]
    if stack := _MANIFESTS.match(target):
        path: Path = ("manifests", stack[1].lower(), "files" if local else "inline")
        draft.extend(path, [draft.local_path(local) if local else entry["data"].text], *sources)
        return
    path = (*node, "files", target)
    file: dict[str, object] = {"file": draft.local_path(local)} if local else {"content": entry["data"].text}
    mode = entry["perm"]
    if mode.text:
        file["mode"] = f"{mode.value:04o}" if type(mode.value) is int else mode.text
    if entry["user"].text or entry["group"].text:
        file["owner"] = f"{entry['user'].text or 'root'}:{entry['group'].text}".removesuffix(":")
    if local:
        file.setdefault("mode", f"{(draft.folder / local).stat().st_mode & 0o777:04o}")
    if str(file.get("mode")).endswith("0") or (local and secret_patterns.in_text(read_text(draft.folder / local))):
        if local:
            file["secret"] = True
        elif entry["data"].text:
            draft.secret_texts.add(entry["data"].text)
    draft.put(path, file, *sources, mode, entry["user"], entry["group"])


def _hooks(draft: Draft, node: Path, hooks: Setting) -> None:
    for path, points in _HOOKS.items():
        commands = [each for point in points for each in hooks[point].items if each.text]
        if any("k0s" in each.text for each in commands):
            for each in commands:
                draft.skip(each, "this hook names k0s, so it would not fit a kubeadm node")
        elif commands:
            # k0sctl gives each command a shell of its own, and stops at the first that fails.
            lines = (f"sh -c {shlex.quote(each.text)}" for each in commands)
            draft.put((*node, *path), "\n".join(["set -e", *lines, ""]), *commands)
            draft.note("The hooks now run as root, and those of `apply` only when a node joins.")
