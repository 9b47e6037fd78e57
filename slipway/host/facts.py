"""Frozen facts about a host, parsed from the output of observe.sh."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import IPv4Interface, IPv6Interface, ip_interface
from typing import Any, Literal, cast

from slipway.host.containerd_facts import RuntimeFacts
from slipway.host.inventory import KUBELET_KUBECONFIG
from slipway.host.inventory_facts import InventoryFacts
from slipway.settings.versions import Version

Phase = Literal["", "found", "founding", "founded", "joining", "joined"]
"""How far a host has come in joining its cluster.

`founding` and `founded` are before and after `kubeadm init`. `found` is a host that already ran as a node and is not
adopted yet. Such a host is never reset.
"""


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class HostMarker:
    """The record that Slipway keeps on each host: which cluster and node it belongs to, and how far its setup got."""

    cluster: str = ""
    node: str = ""
    claim: str = ""
    prepared: str = ""
    """A digest of the settings that the host was prepared with."""
    phase: Phase = ""
    place: str = ""
    """The role, private address and endpoint that it joined with."""
    applied: str = ""
    """A digest of the settings that its kubelet and control plane run with."""
    restored: str = ""
    unrecorded: str = ""
    """Set on a control plane from its join until its Node resource has been saved in Pulumi's state."""
    customised: str = ""
    """A digest of the user's files, packages, sysctls and modules. Empty if there are none."""
    pinned: str = ""
    """The version that containerd is held at."""
    maintained: str = ""
    """The `maintenance.revision` that it joined or was last patched with."""
    trying: str = ""
    """While this host is the canary for new settings: the previous ClusterConfiguration, in base64."""
    post_join: str = ""
    """A digest of the `postJoinScript` that has run."""
    foreign: str = ""
    """Set while another tool's systemd unit runs the kubelet: the flags that identify the node, or `-`."""
    kept: str = ""
    """Files that an adopted host had, and that Slipway leaves alone, with spaces between them."""
    firewall: str = ""
    """A digest of the rules that Slipway added to firewalld or ufw."""


@dataclass(frozen=True)
class Interface:
    name: str
    mtu: int


@dataclass(frozen=True)
class HostFacts:
    """Everything that was observed on one host."""

    marker: HostMarker = HostMarker()
    system: str = ""
    """`ID` and `ID_LIKE` of os-release."""
    system_name: str = ""
    machine: str = ""
    memory_mib: int = 0
    cpus: int = 0
    systemd: bool = True
    cgroup2: bool = True
    ssh_address: str = ""
    """The host's local address in our SSH connection."""
    interfaces: Mapping[str, Interface] = field(default_factory=dict)
    """The network interfaces, by IPv4 address."""
    containerd: Version | None = None
    active: frozenset[str] = frozenset()
    remnants: tuple[str, ...] = ()
    """The files on the host that show it to be a member of a cluster, whether ours or another."""
    fetched: frozenset[str] = frozenset()
    kubelet: Version | None = None
    control_plane: Version | None = None
    verifies_kubelets: bool = False
    """Its API server verifies kubelets' certificates against the cluster's CA."""
    certificates_expire: str = ""
    boot_id: str = ""
    clock_ahead: int = 0
    """Seconds by which its clock is ahead of ours."""
    runtime: RuntimeFacts = field(default_factory=RuntimeFacts)
    system_version: str = ""
    machine_id: str = ""
    controllers: frozenset[str] | None = None
    """The available cgroup v2 controllers, or None with cgroup v1."""
    networks: Mapping[str, Sequence[IPv4Interface | IPv6Interface]] = field(default_factory=dict)
    """Each interface's addresses, with their prefixes."""
    firewall: str = ""
    """`firewalld` or `ufw`, if one is active."""
    firewall_networks: tuple[str, ...] = ()
    """The networks from which the firewall accepts all traffic."""
    firewall_zones: Mapping[str, str] = field(default_factory=dict)
    """For each network that is the source of one of firewalld's zones, that zone."""
    api_servers: tuple[str, ...] = ()
    """Those that its local proxy leads to."""
    authority: str = ""
    """The CA certificates that it trusts."""
    inventory: InventoryFacts = field(default_factory=InventoryFacts)

    @property
    def has_credentials(self) -> bool:
        """Whether the kubelet has its credentials, or a repair can bring them back."""
        can_restore = KUBELET_KUBECONFIG in self.inventory.copied and not self.inventory.lacks_kubelet_certificate
        return KUBELET_KUBECONFIG in self.remnants or can_restore

    @classmethod
    def parse(cls, output: str, now: float) -> "HostFacts":
        """Parses the `key=value` lines of observe.sh, which arrived at the time `now`."""
        pairs = [line.partition("=")[::2] for line in output.splitlines()]
        values = dict(pairs)

        def each(name: str) -> list[str]:
            return [value for key, value in pairs if key == name]

        marker = {name: values.get(f"stamp.{name}", "") for name in HostMarker.__annotations__}
        ends = [datetime.strptime(f"{end} +0000", "%b %d %H:%M:%S %Y GMT %z") for end in each("notAfter")]
        networks: dict[str, list[IPv4Interface | IPv6Interface]] = {}
        for name, address in map(str.split, each("network")):
            networks.setdefault(name, []).append(ip_interface(address))
        return cls(
            marker=HostMarker(**cast(dict[str, Any], marker)),
            system=values["system"],
            system_name=values["system_name"],
            machine=values["machine"],
            memory_mib=int(values["memory_kib"]) // 1024,
            cpus=int(values["cpus"]),
            systemd="systemd" in values,
            cgroup2=values["cgroup"] == "cgroup2fs",
            ssh_address=values["ssh_address"],
            interfaces={ip: Interface(name, int(mtu)) for ip, name, mtu in map(str.split, each("interface"))},
            containerd=Version.find(values.get("containerd", "")),
            active=frozenset(each("active")),
            remnants=tuple(each("remnant")),
            fetched=frozenset(each("fetched")),
            kubelet=Version.find(values.get("kubelet", "")),
            control_plane=Version.find(values.get("control_plane", "")),
            verifies_kubelets="verifies_kubelets" in values,
            certificates_expire=timestamp(min(ends)) if ends else "",
            boot_id=values.get("boot_id", ""),
            clock_ahead=round(float(values.get("clock", now)) - now),
            runtime=RuntimeFacts.parse(pairs),
            system_version=values.get("system_version", ""),
            machine_id=values.get("machine_id", ""),
            controllers=frozenset(values["controllers"].split()) if "controllers" in values else None,
            networks=networks,
            firewall=values.get("firewall", ""),
            firewall_networks=tuple(each("firewall_network")),
            firewall_zones=dict(map(str.split, each("firewall_zone"))),
            api_servers=tuple(each("api_server")),
            authority=base64.b64decode(values.get("authority", "")).decode(errors="replace"),
            inventory=InventoryFacts.parse(pairs),
        )
