"""Host settings as far as a lab machine can take them. It shares this computer's kernel, and has few packages."""

from typing import Any

from pydantic import SecretStr

from slipway.lab.rehearsal.config import RehearsalConfig
from slipway.lab.vm import relay
from slipway.maps import merged
from slipway.text import read_text

_NEEDS_CONSENT = "root on a lab machine is as good as root on this computer; --run-scripts allows it"
_NEVER = {
    "packages": "the lab's mirror has only what Slipway itself installs",
    "kernelModules": "lab machines share this computer's kernel",
}


def adapt(rehearsal: RehearsalConfig, *, run_scripts: bool) -> None:
    if rehearsal.take("cluster", "containerd", "version"):
        rehearsal.not_run.append("cluster.containerd.version: the lab's mirror has few versions")
    kept = {name: _for_virtual_machine(rehearsal, name) for name in rehearsal.vms}
    unwanted = dict(_NEVER)
    for key in () if run_scripts else ("preJoinScript", "postJoinScript", "hooks"):
        unwanted[key] = _NEEDS_CONSENT
    places = [("cluster",), *((kind, name) for kind in ("pools", "nodes") for name in rehearsal.get(kind) or {})]
    for place in places:
        where, section = ".".join(place), rehearsal.get(*place) or {}
        rehearsal.not_run += [f"{where}.{key}: {why}" for key, why in unwanted.items() if section.pop(key, None)]
        for name in [name for name in section.get("sysctls", {}) if not name.startswith(("net.ipv4.", "net.ipv6."))]:
            del section["sysctls"][name]
            rehearsal.not_run.append(f"{where}.sysctls.{name}: {_NEVER['kernelModules']}")
        _containerd(rehearsal, f"{where}.containerd", section.get("containerd", {}), run_scripts=run_scripts)
        for path, file in section.get("files", {}).items():
            _file(rehearsal, f"{where}.files.{path}", file)
            if path.startswith("/etc/apt/") and file.get("enabled", True):
                section["files"][path] = {"enabled": False}
                rehearsal.not_run.append(f"{where}.files.{path}: lab machines reach only the lab's mirror")
    for name, own in kept.items():
        if own and (node := rehearsal.get("nodes", name)) is not None:
            node |= own
            rehearsal.not_run[:] = [
                note for note in rehearsal.not_run if not note.startswith(tuple(f"nodes.{name}.{key}" for key in own))
            ]
            rehearsal.changed.append(f"{', '.join(own)} apply in full only on virtual machines, such as {name}")


def _for_virtual_machine(rehearsal: RehearsalConfig, name: str) -> dict[str, Any]:
    """The settings that a container cannot take and this node can, with its pool's and the cluster's."""
    keys = ["kernelModules", "sysctls", *(["packages"] if relay.is_wanted(rehearsal.vms[name]) else [])]
    places = [("cluster",), ("pools", rehearsal.get("nodes", name, "pool") or ""), ("nodes", name)]
    own = {key: merged(*(rehearsal.get(*place, key) or {} for place in places)) for key in keys}
    return {key: entries for key, entries in own.items() if entries}


def _containerd(rehearsal: RehearsalConfig, where: str, section: dict[str, Any], *, run_scripts: bool) -> None:
    if section.pop("dataDir", None):
        rehearsal.not_run.append(f"{where}.dataDir: containers in the lab can keep images only in the usual folder")
    # It can name programs that containerd starts as root.
    if not run_scripts and section.pop("config", None):
        rehearsal.not_run.append(f"{where}.config: {_NEEDS_CONSENT}")
    for name, runtime in section.get("runtimes", {}).items():
        if runtime.pop("default", None):
            rehearsal.changed.append(f"{where}.runtimes.{name} is not the default, since lab machines lack its program")


def _file(rehearsal: RehearsalConfig, where: str, file: dict[str, Any]) -> None:
    if file.get("owner", "root") not in ("root", "root:root"):
        rehearsal.changed.append(f"{where} belongs to root, not {file.pop('owner')}")
    if source := file.pop("file", None):
        file["content"] = read_text(source)
    if file.get("secret"):
        file["content"] = SecretStr("")  # a generated value takes its place
