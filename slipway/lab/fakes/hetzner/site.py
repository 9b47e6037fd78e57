"""Hetzner Cloud in a lab: how it is started, and the files through which its two processes share their state."""

import dataclasses
import json
import pathlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from slipway.lab.core import system
from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.lab.fakes import guest, server_certificate
from slipway.lab.fakes.hetzner import fabric, labels


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The configuration of the site."""

    token: str
    entrance: str = ""
    """A label selector for the server whose public address this computer can reach, on `ports`."""
    ports: Sequence[int] = ()
    pod_network: str = ""
    """If set, servers bring a fake pod network with these addresses."""
    offered: Sequence[Sequence[str]] = ()
    """What the catalogue must have: the arguments of `Offer.include`."""
    dhcp: bool = True
    """Without it, a private interface that is attached to a running server stays down."""


@dataclass(frozen=True)
class Note:
    """A JSON file that one process writes while another reads it."""

    path: pathlib.Path

    def read(self) -> Any:
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def write(self, value: Any) -> None:
        self.path.with_suffix(".new").write_text(json.dumps(value))
        self.path.with_suffix(".new").replace(self.path)


class Site:
    def __init__(self, lab: Lab) -> None:
        def note(name: str) -> Note:
            return Note(lab.folder / f"hetzner-{name}.json")

        self.lab, self._plan, self._ports = lab, note("plan"), note("ports")
        self.socket, self.certificate = lab.folder / "hetzner.sock", lab.folder / "hetzner.crt"
        self.calls = lab.folder / "hetzner-calls.jsonl"
        self.records, self.health, self.power_cuts = note("project"), note("health"), note("power-cuts")

    @property
    def plan(self) -> Plan:
        return Plan(**self._plan.read())

    @property
    def loopback_ports(self) -> dict[str, int]:
        """Ports on the real loopback: `api` for the API, and one for each port of the plan."""
        return dict(self._ports.read())

    def machines(self) -> dict[str, Machine]:
        """Returns the machines by their server's id."""
        return guest.machines(self.lab)

    def open(self, plan: Plan) -> None:
        """Starts every part of the site that is not running."""
        lab, earlier = self.lab, self.loopback_ports
        self._plan.write(dataclasses.asdict(plan))
        lab.start()
        if fabric.BRIDGE not in system.run(*lab.enter(), "ip", "link"):
            lab.ip("net", *fabric.SETUP)
            system.run(*lab.enter(), "sh", "-c", fabric.KERNEL)
        if not self.certificate.exists():
            server_certificate.write(self.certificate, [fabric.API_HOST])
        ports = {"api": lab.publish("hetzner", [str(self.socket)], earlier.get("api", 0))}
        self._ports.write(
            ports | {str(port): lab.publish(f"port-{port}", [], earlier.get(str(port), 0)) for port in plan.ports}
        )
        lab.serve("hetzner", "The fake Hetzner Cloud", ready=self.socket)
        lab.serve("hetzner.services", "The fake Hetzner Cloud's network", ready=self.health.path, inside=True)
        self.lead_to_entrance()

    def offer(self, servers: Sequence[Sequence[str]]) -> None:
        """Changes only that part of the plan, as the preview of an edit needs."""
        self._plan.write(self._plan.read() | {"offered": servers})

    def lead_to_entrance(self) -> None:
        """Points the loopback ports at the server that the plan names."""
        plan, servers = self.plan, self.records.read().get("servers", [])
        chosen = [each for each in servers if plan.entrance and labels.selector(plan.entrance)(each["labels"])]
        for port in plan.ports:
            targets = [f"{address}:{port}" for address in map(fabric.public_address, chosen) if address]
            self.lab.publish(f"port-{port}", targets, self.loopback_ports[str(port)])
