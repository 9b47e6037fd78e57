"""Chooses which pods call which in the network test, and finds the nodes that explain the failed calls."""

import itertools
import struct
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from slipway.host import ports
from slipway.settings.cluster import Cluster

NAME = "slipway-network-check"
Pair = tuple[str, str]


@dataclass(frozen=True)
class Pod:
    name: str
    node: str
    uid: str
    addresses: tuple[str, ...]
    not_ready_reason: str
    """Why it is not ready. Empty if it is."""

    @classmethod
    def parse(cls, pod: Mapping[str, Any]) -> "Pod":
        spec, status = pod["spec"], pod.get("status", {})
        waits = [each["state"].get("waiting", {}).get("reason") for each in status.get("containerStatuses", [])]
        unmet = [each for each in status.get("conditions", []) if each["status"] != "True"]
        is_ready = any(each["type"] == "Ready" and each not in unmet for each in status.get("conditions", []))
        reasons = [status.get("message"), *waits, *(each.get("message") for each in unmet), "it has not started"]
        return cls(
            name=pod["metadata"].get("name", ""),
            node=spec.get("nodeName", ""),
            uid=pod["metadata"]["uid"],
            addresses=tuple(each["ip"] for each in status.get("podIPs", [])),
            not_ready_reason="" if is_ready else next(filter(None, reasons)),
        )

    def is_outside(self, pod_cidr: str) -> bool:
        """Whether it has an IPv4 address that is not from this network."""
        return any(":" not in each and IPv4Address(each) not in IPv4Network(pod_cidr) for each in self.addresses)


def daemon_set(pause_image: str) -> dict[str, Any]:
    """Returns the DaemonSet of test pods.

    Its pods run only the image that every node has for its sandboxes. Unlike lone pods, they never block a drain.
    """
    labels = {"app.kubernetes.io/name": NAME}
    restricted = {
        "runAsNonRoot": True,
        "runAsUser": 65535,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    pod = {
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "containers": [
            {"name": "pause", "image": pause_image, "imagePullPolicy": "IfNotPresent", "securityContext": restricted}
        ],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": NAME, "namespace": "kube-system"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }


def targets(leader: str, joined: Sequence[str], nodes: Sequence[str]) -> dict[str, list[str]]:
    """Returns, for each node, the nodes whose pods it calls. Two nodes call all, and every other new node calls two."""
    others = [name for name in joined if name != leader]
    plan = {name: list(nodes) for name in [leader, *others[:1]]}
    plan |= {name: [leader, before] for before, name in itertools.pairwise(others)}
    return {name: [target for target in called if target != name] for name, called in plan.items()}


def at_fault(failed: Collection[Pair]) -> list[str]:
    """The fewest nodes that explain every failed call. Of a lone pair, either may be the one, so both are named."""
    left, suspects = {frozenset(pair) for pair in failed}, []
    while left:
        counts = Counter(name for pair in left for name in pair)
        worst = sorted(name for name, count in counts.items() if count == max(counts.values()))
        suspects += worst
        left = {pair for pair in left if pair.isdisjoint(worst)}
    return suspects


def dns_query(name: str) -> bytes:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 1, 0x0100, 1, 0, 0, 0) + labels + b"\0" + struct.pack("!2H", 1, 1)


def dns_failure(reply: bytes, name: str, address: str) -> str:
    if len(reply) < 12:
        return "the cluster's DNS does not answer"
    is_right = reply[3] & 0xF == 0 and IPv4Address(address).packed in reply[len(dns_query(name)) :]
    return "" if is_right else f"the cluster's DNS does not resolve {name} to {address}"


def likely_cause(settings: Cluster, clues: Mapping[str, str]) -> tuple[str, str]:
    """Why a node's pod traffic fails, and what to do, from the lines of network-clues.sh."""
    if clues.get("forwarding") == "0":
        return "IP forwarding is off on it", "Find what sets net.ipv4.ip_forward to 0 there, and set it to 1."
    if settings.network != "routed":
        needed = ", ".join(map(str, ports.accepted_by("worker", settings)))
        return (
            f"the agent of {settings.network} is failing there, or a filter drops the traffic between nodes",
            f"See `kubectl get pods --all-namespaces --output wide`, and allow {needed} between the nodes. "
            "A network that drops packets with pods' addresses needs every one of them encapsulated.",
        )
    if clues.get("bird") != "active":
        return "BIRD is not running on it", "Run `systemctl start bird` there."
    if clues.get("routes") == "0":
        return (
            "it has learnt no route to another node's pods",
            "Allow multicast to 224.0.0.9 on UDP 520 between the nodes. "
            "With bgp.peers, see its sessions with `birdc show protocols`.",
        )
    return (
        "a packet filter on it or on the network drops packets with pods' addresses",
        f"Let {settings.pod_cidr} be forwarded there (see `nft list ruleset`), "
        "and turn off any check of source addresses on its port.",
    )
