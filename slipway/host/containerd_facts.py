"""Facts about a host's containerd and CNI plugins, parsed from the output of lib/containerd/facts.sh."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class RuntimeFacts:
    """The container runtime's configuration, as observed on one host."""

    files: Mapping[str, str] = field(default_factory=dict, repr=False)
    """containerd's configuration file, then those that it imports, by path. They may hold passwords."""
    written: str = field(default="", repr=False)
    """What Slipway last put into those files, as TOML."""
    settings: str = field(default="", repr=False)
    """The `containerd` settings from which `written` was generated, as JSON."""
    configured: str = ""
    """A digest of those settings and of the logins. Empty if there are none."""
    own_registries: frozenset[str] = frozenset()
    """Registries with a hosts.toml that Slipway did not write."""
    upstream: bool = False
    """Slipway installed containerd from upstream's release."""
    has_cni_plugins: bool = False
    """Whether the CNI plugins are installed, from a package or from upstream's release."""

    @classmethod
    def parse(cls, pairs: Sequence[tuple[str, str]]) -> "RuntimeFacts":
        values = dict(pairs)

        def text(value: str) -> str:
            return base64.b64decode(value).decode(errors="replace")

        files = (value.rpartition(" ") for key, value in pairs if key == "runtime.file")
        return cls(
            files={path: text(content) for path, _, content in files},
            written=text(values.get("runtime.written", "")),
            settings=text(values.get("runtime.settings", "")),
            configured=values.get("stamp.runtime", ""),
            own_registries=frozenset(value for key, value in pairs if key == "runtime.own_registry"),
            upstream="runtime.upstream" in values,
            has_cni_plugins="runtime.cni" in values,
        )
