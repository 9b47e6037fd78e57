"""How a host differs from its inventory, parsed from the output of lib/inventory/facts.sh."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from slipway.settings.versions import Version


@dataclass(frozen=True)
class Unit:
    """The state of a systemd unit."""

    installed: bool = True
    running: bool = True
    enabled: bool = True


@dataclass(frozen=True)
class InventoryFacts:
    """The differences that were observed on one host. It is empty if the inventory was not compared."""

    files: Mapping[str, str] = field(default_factory=dict)
    """For each file that differs: `missing`, `edited`, `image` (a manifest with another one), `damaged` or `mode`.

    `rotated` stands for missing or damaged, if the copy is of a key pair that has been replaced by hand.
    """
    copied: frozenset[str] = frozenset()
    """The files of which the host has a copy."""
    kubelet: Version | None = None
    """The kubelet that Slipway last activated."""
    units: Mapping[str, Unit] = field(default_factory=dict)
    owed: tuple[str, ...] = ()
    """The units and components that have not restarted since a repair of their files."""
    sysctls: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each that differs, its value and the wanted one."""
    modules: tuple[str, ...] = ()
    """Those that are not loaded."""
    packages: tuple[str, ...] = ()
    """Those that are missing."""
    lacks_etcd_data: bool = False
    lacks_kubelet_certificate: bool = False
    host_settings: tuple[str, ...] = ()
    """A sentence for each of the user's own files, packages, sysctls and modules that no longer holds."""

    @classmethod
    def parse(cls, pairs: Sequence[tuple[str, str]]) -> "InventoryFacts":
        def each(name: str) -> list[str]:
            return [value for key, value in pairs if key == f"inventory.{name}"]

        return cls(
            files={path: how for how, _, path in (line.partition(" ") for line in each("file"))},
            copied=frozenset(each("copied")),
            kubelet=Version.find("".join(each("kubelet"))),
            units={name: _unit(*states) for name, *states in (line.split(",") for line in each("unit"))},
            owed=tuple(each("owed")),
            sysctls={name: (value, wanted) for name, value, wanted in map(str.split, each("sysctl"))},
            modules=tuple(each("module")),
            packages=tuple(each("package")),
            lacks_etcd_data="etcd-data" in each("lacks"),
            lacks_kubelet_certificate="kubelet-certificate" in each("lacks"),
            host_settings=tuple(each("host_setting")),
        )


def _unit(load: str, active: str, detail: str, at_boot: str, job: str) -> Unit:
    """A unit that is starting, or waits to start, counts as running, unless it starts again because it has crashed."""
    is_up = active in ("active", "activating", "reloading") or bool(job)
    return Unit(
        installed=load != "not-found",
        running=is_up and not detail.startswith("auto-restart"),
        enabled=not at_boot.startswith(("disabled", "masked")),
    )
