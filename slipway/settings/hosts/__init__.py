"""Host settings, which the cluster, a pool and a node can each give. The most specific entry wins."""

import posixpath
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from slipway.settings.core.base import Model
from slipway.settings.core.effects import Effect
from slipway.settings.core.layers import Layered
from slipway.settings.core.scalars import Line, Text, Word
from slipway.settings.core.short_forms import ShortForm
from slipway.settings.hosts.containerd import HostContainerd
from slipway.settings.hosts.hooks import Hooks
from slipway.text import read_text

_MAX_BYTES = 256 * 1024
KUBELET_SYSCTLS = {
    "vm.overcommit_memory": "1",
    "vm.panic_on_oom": "0",
    "kernel.panic": "10",
    "kernel.panic_on_oops": "1",
    "kernel.keys.root_maxkeys": "1000000",
    "kernel.keys.root_maxbytes": "25000000",
}
"""The kubelet sets these whenever it starts. With `protectKernelDefaults` it exits unless it finds them."""


def _matching(pattern: str, what: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"{value!r} is not {what}")
        return value

    return AfterValidator(check)


def _flag(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9][\w.-]*", name := name.lstrip("-")):
        raise ValueError(f"{name!r} is not the name of a flag; write `name: value`")
    return name


def _path(path: str) -> str:
    if not re.fullmatch(r"(/[^/\\]+)+", path) or posixpath.normpath(path) != path:
        raise ValueError(f"{path!r} is not a file's whole path, such as /etc/motd")
    return path


def _mode(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError('must be quoted, as in "0640", because Pulumi rewrites an unquoted 0640 as 416')
    if not re.fullmatch(r"0?[0-7]{3,4}", digits := value.strip().removeprefix("0o")):
        raise ValueError(f'{value!r} is not a mode in octal, such as "0640"')
    return f"{int(digits, 8):04o}"


def _small_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("is not text; have `preJoinScript` download binary files")
    if len(text.encode()) > _MAX_BYTES:
        raise ValueError(f"is larger than {_MAX_BYTES // 1024} KiB; have `preJoinScript` download it")
    return text


def _readable(name: str) -> str:
    _small_text(read_text(name))
    return name


def _file(value: Any) -> Any:
    if isinstance(value, bool):
        return {"enabled": value}
    return {"content": value} if isinstance(value, str | int | float) else value


def _switches(value: Any) -> Any:
    """A list, or a lone name, is short for a map in which each is true."""
    names = [value] if isinstance(value, str) else value
    is_short = isinstance(names, list) and all(isinstance(name, str | int) for name in names)
    return dict.fromkeys(names, True) if is_short else value


Flags = dict[Annotated[Word, AfterValidator(_flag)], Line]
Document = dict[str, Any]
Content = Annotated[Text, AfterValidator(_small_text)]
KeyName = Annotated[Word, _matching(r"[\w./-]+", "the name of a flag, a field or a feature gate")]
_Package = Annotated[Word, _matching(r"\w([\w.+-]*[\w+])?", "the name of a package, without a version")]
_Module = Annotated[Word, _matching(r"\w[\w-]*", "the name of a kernel module; its options go in /etc/modprobe.d")]
_Sysctl = Annotated[Word, _matching(r"[a-z]\w*(\.\w[\w/@:-]*)+", "the name of a sysctl, such as vm.max_map_count")]
_Owner = Annotated[Word, _matching(r"\w[\w.-]*(:\w[\w.-]*)?", "`user` or `user:group`")]


class Kubelet(Layered):
    extra_args: Flags = Field({}, description="Flags, as `name: value`.")
    config: Annotated[Document, Effect.STORE_CONFIGURATION] = Field(
        {}, description="Fields of the KubeletConfiguration, such as `maxPods`."
    )

    def switch(self, field: str, flag: str) -> bool | None:
        """The value of a boolean option, or None if it is unset. The flag wins over the field."""
        if flag in self.extra_args:
            return self.extra_args[flag].lower() not in ("false", "f", "0")
        return value if isinstance(value := self.config.get(field), bool) else None


class HostFile(Model):
    content: Content | None = Field(None, description="Its text, which may be a Pulumi secret.")
    file: Annotated[Word, AfterValidator(_readable)] | None = Field(
        None, description="In place of `content`: a text file on this computer."
    )
    owner: _Owner = Field("root", description="`user` or `user:group`, by name or number.")
    mode: Annotated[str, BeforeValidator(_mode)] | None = Field(
        None, description='In quotes. By default "0644", and "0600" for a secret.'
    )
    secret: bool = Field(False, description="Keeps the text of a `file` out of previews and plain state.")
    enabled: bool = Field(True, description="False leaves out a wider entry for this path.")

    @property
    def text(self) -> str:
        return read_text(self.file) if self.file else self.content or ""


class HostSettings(Layered):
    files: Annotated[
        dict[
            Annotated[Word, AfterValidator(_path)], Annotated[HostFile, ShortForm(_file, "string", "number", "boolean")]
        ],
        Effect.CONFIGURE_HOST,
    ] = Field(
        {}, description="Files on the host, by path. A lone text is short for `content`, and false for `enabled`."
    )
    packages: Annotated[dict[_Package, bool], ShortForm(_switches, "string", "array"), Effect.CONFIGURE_HOST] = Field(
        {}, description="Packages of the host's system. A list will do; `name: false` leaves out a wider entry."
    )
    sysctls: Annotated[dict[_Sysctl, Annotated[Word, _matching(r".+", "a value")]], Effect.CONFIGURE_HOST] = Field(
        {}, description="Kernel parameters."
    )
    kernel_modules: Annotated[dict[_Module, bool], ShortForm(_switches, "string", "array"), Effect.CONFIGURE_HOST] = (
        Field({}, description="Modules to load now and at every boot, written like `packages`.")
    )
    kubelet: Annotated[Kubelet, Effect.RESTART_KUBELET] = Field(
        default_factory=Kubelet, description="The kubelet. A pool's or a node's settings override the cluster's."
    )
    containerd: Annotated[HostContainerd, Effect.PREPARE_HOST, Effect.RECONFIGURE_CONTAINERD] = Field(
        default_factory=HostContainerd, description="containerd. A pool's or a node's settings override the cluster's."
    )
    pre_join_script: Annotated[Content | None, Effect.NEXT_JOIN] = Field(
        None, description="Runs as root before each join."
    )
    post_join_script: Annotated[Content | None, Effect.RUN_SCRIPT] = Field(
        None, description="Runs as root after each join, and when it is edited."
    )
    hooks: Annotated[Hooks, Effect.NONE] = Field(
        default_factory=Hooks, description="Scripts that run around each drain of a node. One that fails stops the run."
    )

    @property
    def host_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in HostSettings.model_fields}

    def under(self, narrower: "HostSettings") -> "HostSettings":
        """What one host gets: a pool's or a node's settings merged over these, without the disabled entries."""
        host = Layered.under(HostSettings.model_construct(**self.host_settings), narrower)
        needed = KUBELET_SYSCTLS if host.kubelet.switch("protectKernelDefaults", "protect-kernel-defaults") else {}
        return host.model_copy(
            update={
                "files": {path: file for path, file in sorted(host.files.items()) if file.enabled},
                "packages": _on(host.packages),
                "sysctls": dict(sorted((needed | host.sysctls).items())),
                "kernel_modules": _on(host.kernel_modules),
            }
        )


def _on(switches: dict[str, bool]) -> dict[str, bool]:
    return {name: True for name in sorted(switches) if switches[name]}
