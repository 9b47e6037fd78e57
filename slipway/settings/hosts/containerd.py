"""containerd's settings, which the cluster, a pool and a node can each give."""

import posixpath
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field

from slipway.settings.core.base import Model
from slipway.settings.core.layers import Layered
from slipway.settings.core.scalars import Word, spelled
from slipway.settings.core.short_forms import ShortForm
from slipway.settings.versions import Version

RUNC = "io.containerd.runc.v2"
_LABEL = "slipway/runtime-"


def _full_version(value: Any) -> str:
    if not re.fullmatch(r"[vV]?\d+\.\d+\.\d+", text := str(value).strip()):
        raise ValueError(f'{value!r} is not a version of containerd; write its three numbers alone, as in "1.7.24"')
    return str(Version.parse(text))


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,53}[a-z0-9])?", name):
        raise ValueError(f"{name!r} cannot name a RuntimeClass; use up to 55 small letters, digits and `-`")
    if name == "runc":
        raise ValueError("runc is the runtime that every node has; choose another name")
    return name


def _type(name: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)+|/\S+", name, re.ASCII):
        raise ValueError(f"{name!r} is not the type of a shim, such as io.containerd.runsc.v1; a program is a `binary`")
    return name


def _folder(path: str) -> str:
    path = path.rstrip("/") or "/"
    if not re.fullmatch(r"(/[\w.@+-]+)+", path, re.ASCII) or posixpath.normpath(path) != path:
        raise ValueError(f"{path!r} is not a whole path of letters, digits and `._-`, such as /data/containerd")
    if re.match(r"/(run|proc|sys|dev|tmp|var/run|var/lib/(kubelet|etcd|slipway)|opt/slipway)(/|$)", path):
        raise ValueError(f"{path} does not last through a reboot or a reset; choose one such as /data/containerd")
    return path


def _quantity(value: Any) -> str:
    if not re.fullmatch(r"\d+(\.\d+)?(m|[kMGT]|[KMGT]i)?", text := str(value).strip()):
        raise ValueError(f"{value!r} is not a quantity, such as 250m or 120Mi")
    return text


def _table(value: Any) -> Any:
    if isinstance(value, str) and value:
        raise ValueError("must be a map; write each table of the TOML file as a YAML map")
    return value or {}


def _runtime(value: Any) -> Any:
    if isinstance(value, bool):
        return {"enabled": value}
    if isinstance(value, str) and value:
        return {"type" if value.strip().startswith("io.containerd.") else "binary": value}
    return value


Table = Annotated[dict[str, Any], BeforeValidator(_table)]


class Runtime(Model):
    type: Annotated[Word, AfterValidator(_type)] = Field(
        RUNC, description="Its shim, such as `io.containerd.runsc.v1` for gVisor."
    )
    binary: Word | None = Field(
        None,
        description="A program that takes the place of runc.",
        examples=["/usr/bin/nvidia-container-runtime"],
    )
    options: Table = Field({}, description="The shim's options, as containerd names them.")
    default: bool = Field(False, description="Pods that name no RuntimeClass run with it too.")
    runtime_class: bool = Field(True, description="False leaves the RuntimeClass to something else.")
    overhead: dict[Literal["cpu", "memory"], Annotated[str, ShortForm(_quantity, "number")]] = Field(
        {}, description="What each pod takes beyond its containers, as `cpu` and `memory`."
    )
    enabled: bool = Field(True, description="False leaves out a wider entry of this name.")


class HostContainerd(Layered):
    runtimes: dict[
        Annotated[Word, AfterValidator(_name)], Annotated[Runtime, ShortForm(_runtime, "string", "boolean")]
    ] = Field(
        {},
        description="Runtimes beside runc, each with a RuntimeClass of its name. "
        "A lone path is short for `binary`, a lone shim for `type`, and false for `enabled`.",
    )
    data_dir: Annotated[Word, AfterValidator(_folder)] | None = Field(
        None,
        description="Where images and containers are stored; by default where the host has them. "
        "A change drains the node, and moves them.",
        examples=["/data/containerd"],
    )
    config: Table = Field({}, description="Merged into config.toml. It may be in the format of any version from 2 on.")
    host_config: Annotated[Literal["keep", "replace"], spelled("keep", "replace")] | None = Field(
        None, description="What becomes of a configuration that the host has of its own; by default `keep`."
    )
    registry_logins: bool | None = Field(None, description="False keeps the registries' logins off these hosts.")

    def under(self, narrower: "HostContainerd") -> Self:
        """A runtime is replaced whole, a narrower default runtime wins, and what is disabled or null is dropped."""
        whole = super().under(narrower)
        runtimes = {name: each for name, each in sorted(whole.runtimes.items()) if each.enabled}
        if any(each.default for each in narrower.runtimes.values()):
            for name in runtimes.keys() - narrower.runtimes.keys():
                runtimes[name] = runtimes[name].model_copy(update={"default": False})
        return whole.model_copy(update={"runtimes": runtimes, "config": _without_nulls(whole.config)})

    @property
    def labels(self) -> dict[str, str]:
        """The node labels by which RuntimeClasses select the nodes that have their runtimes."""
        return {label_of(name): "true" for name, each in self.runtimes.items() if each.enabled}

    @property
    def on_host(self) -> dict[str, Any]:
        """The settings that reach containerd's files, without defaults."""
        written = self.model_dump(exclude_defaults=True, exclude={"host_config", "registry_logins", "version"})
        for runtime in written.get("runtimes", {}).values():
            runtime.pop("overhead", None)
            runtime.pop("runtimeClass", None)
        return written | ({"hostConfig": "replace"} if self.host_config == "replace" else {})


class Containerd(HostContainerd):
    version: Annotated[str, BeforeValidator(_full_version)] | None = Field(
        None, description="Pins it, from the hosts' repositories. A change drains the nodes as an upgrade does."
    )


def label_of(runtime: str) -> str:
    return _LABEL + runtime


def _without_nulls(table: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value is not None
    }
