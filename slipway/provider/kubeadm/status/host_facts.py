"""Frozen facts about how a host's services answer, parsed from the output of health.sh."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from slipway.host.facts import HostFacts
from slipway.provider.kubeadm.decide.backups import Copies
from slipway.provider.kubeadm.observe.etcd_facts import EtcdFacts

_REFUSED, _TIMED_OUT = 7, 28


class Answer(NamedTuple):
    """The result of one HTTP request."""

    curl_status: int = 0
    http_status: int = 200
    failed_checks: str = ""

    @property
    def arrived(self) -> bool:
        return not self.curl_status

    @property
    def is_refused(self) -> bool:
        return self.curl_status == _REFUSED

    @property
    def failure(self) -> str:
        """Completes a sentence about the server. It is empty if the server is healthy, or only denies the caller."""
        if self.curl_status:
            known = {_REFUSED: "is not running", _TIMED_OUT: "does not answer in time"}
            return known.get(self.curl_status, f"cannot be asked (curl's exit status is {self.curl_status})")
        checks = f", because these checks fail: {self.failed_checks}" if self.failed_checks else ""
        return f"is not healthy{checks}" if self.http_status >= 500 else ""


class Disk(NamedTuple):
    size: int
    free: int
    inodes: int
    free_inodes: int
    mount_point: str


@dataclass(frozen=True)
class HostHealth:
    facts: HostFacts
    answers: Mapping[str, Answer] = field(default_factory=dict)
    """By component. `endpoint` is the API through the cluster's endpoint."""
    crashes: Mapping[str, str] = field(default_factory=dict)
    """The last error of the kubelet and of each control-plane component, if it has exited lately."""
    failed_jobs: Mapping[str, str] = field(default_factory=dict)
    """The last error of each of Slipway's timed jobs whose last run failed."""
    runtime_is_silent: bool = False
    disks: Sequence[Disk] = ()
    read_only: Sequence[str] = ()
    forwards: bool = True
    kubelet_certificate: tuple[datetime, ...] = ()
    """When its client certificate begins and ends to be valid."""
    bgp_down: Mapping[str, str] = field(default_factory=dict)
    """The state of each of BIRD's sessions that is not established, by the peer's address."""
    bgp_peers: frozenset[str] = frozenset()
    """The addresses with which any program here has a connection for BGP."""
    replies: Mapping[str, bytes] = field(default_factory=dict)
    """What each `ADDRESS:PORT` in the pod and Service networks has answered. A silent one is left out."""
    calls_services: bool = False
    etcd: EtcdFacts | None = None
    copies: Copies = field(default_factory=Copies)

    @classmethod
    def parse(cls, output: str, now: float) -> "HostHealth":
        pairs = [line.partition("=")[::2] for line in output.splitlines() if line.startswith("health.")]

        def each(name: str) -> list[str]:
            return [value for key, value in pairs if key == f"health.{name}"]

        def by_name(name: str, separator: str = " ") -> dict[str, str]:
            return dict(value.partition(separator)[::2] for value in each(name))

        answers = {name: [*rest.split(" ", 2), ""] for name, rest in by_name("answer").items()}
        disks = [line.split(None, 4) for line in each("disk")]
        dates = filter(None, "".join(each("kubelet_certificate")).split(","))
        peers = (peer.rpartition(":")[0].strip("[]").removeprefix("::ffff:") for peer in each("bgp_peer"))
        return cls(
            facts=HostFacts.parse(output, now),
            answers={name: Answer(int(said[0]), int(said[1] or 0), said[2]) for name, said in answers.items()},
            crashes=by_name("crash", ": "),
            failed_jobs=by_name("failed"),
            runtime_is_silent=bool(each("runtime_is_silent")),
            disks=[Disk._make([*(int(n) if n.isdigit() else 0 for n in disk[:4]), disk[4]]) for disk in disks],
            read_only=each("read_only"),
            forwards=each("forwarding") != ["0"],
            kubelet_certificate=tuple(datetime.strptime(f"{date} +0000", "%b %d %H:%M:%S %Y GMT %z") for date in dates),
            bgp_down={peer.partition("%")[0]: state for peer, state in by_name("bgp_down").items()},
            bgp_peers=frozenset(peers),
            replies={address: base64.b64decode(reply) for address, reply in by_name("reply").items()},
            calls_services=bool(each("calls_services")),
            etcd=EtcdFacts.parse(output),
            copies=Copies.parse(output),
        )
