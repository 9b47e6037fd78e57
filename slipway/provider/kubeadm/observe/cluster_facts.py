"""Frozen facts about Node objects and etcd members, parsed from kubectl and etcdctl."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from slipway.settings.nodes import format_taint
from slipway.settings.versions import Version

_ONLY_FULL = re.compile(r"Active Alarm\(s\): (NOSPACE )+")
_PRESSURES = ("DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable")


@dataclass(frozen=True)
class NodeFacts:
    """A Node object."""

    name: str
    address: str = ""
    version: Version | None = None
    ready: bool = False
    lacks_only_network: bool = False
    reason: str = ""
    heartbeat: str = ""
    cordoned: bool = False
    pod_cidr: str = ""
    pod_cidr_ipv6: str = ""
    address_ipv6: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Mapping[str, str], ...] = ()
    resource_version: str = ""
    machine_id: str = ""
    boot_id: str = ""
    created: str = ""
    kubelet_port: int = 10250
    pressures: tuple[str, ...] = ()
    """Those of Kubernetes' own conditions of trouble that hold, such as `DiskPressure`."""

    @property
    def is_control_plane(self) -> bool:
        return "node-role.kubernetes.io/control-plane" in self.labels

    @property
    def alive(self) -> bool:
        """Whether it is Ready, or lacks only a pod network that something else installs."""
        return self.ready or self.lacks_only_network

    @property
    def taint_texts(self) -> list[str]:
        return [format_taint(taint) for taint in self.taints]

    @classmethod
    def parse(cls, node: Mapping[str, Any]) -> "NodeFacts":
        metadata, spec, status = node["metadata"], node.get("spec", {}), node.get("status", {})
        ready: Mapping[str, str] = next((each for each in status.get("conditions", []) if each["type"] == "Ready"), {})
        message = ready.get("message", "it has not reported yet")
        addresses = [each["address"] for each in status.get("addresses", []) if each["type"] == "InternalIP"]
        return cls(
            name=metadata["name"],
            address=next(iter(addresses), ""),
            address_ipv6=next((each for each in addresses if ":" in each), ""),
            version=Version.find(status.get("nodeInfo", {}).get("kubeletVersion", "")),
            ready=ready.get("status") == "True",
            lacks_only_network=message.startswith("container runtime network not ready"),
            reason=message,
            heartbeat=ready.get("lastHeartbeatTime", ""),
            cordoned=spec.get("unschedulable", False),
            pod_cidr=spec.get("podCIDR", ""),
            pod_cidr_ipv6=next((cidr for cidr in spec.get("podCIDRs", []) if ":" in cidr), ""),
            labels=metadata.get("labels", {}),
            annotations=metadata.get("annotations", {}),
            taints=tuple(spec.get("taints") or ()),
            resource_version=metadata["resourceVersion"],
            machine_id=status.get("nodeInfo", {}).get("machineID", ""),
            boot_id=status.get("nodeInfo", {}).get("bootID", ""),
            created=metadata.get("creationTimestamp", ""),
            kubelet_port=status.get("daemonEndpoints", {}).get("kubeletEndpoint", {}).get("Port") or 10250,
            pressures=tuple(
                each["type"]
                for each in status.get("conditions", [])
                if each["type"] in _PRESSURES and each["status"] == "True"
            ),
        )


@dataclass(frozen=True)
class EtcdMember:
    id: int
    name: str
    address: str
    healthy: bool
    learner: bool = False

    @classmethod
    def parse_all(cls, output: str) -> tuple["EtcdMember", ...]:
        """Parses the two lines of etcd-members.sh: the member list, then each endpoint's health."""
        listing, health = (json.loads(line) for line in output.splitlines()[:2])
        # etcdctl calls every member unhealthy under an alarm, which it reports only of one that has answered.
        healthy_urls = {
            each["endpoint"] for each in health or () if each["health"] or _ONLY_FULL.fullmatch(each.get("error", ""))
        }
        return tuple(
            cls(
                id=member["ID"],
                name=member.get("name", ""),
                address=urlsplit(member["peerURLs"][0]).hostname or "",
                healthy=not healthy_urls.isdisjoint(member.get("clientURLs", [])),
                learner=member.get("isLearner", False),
            )
            for member in listing["members"]
        )
