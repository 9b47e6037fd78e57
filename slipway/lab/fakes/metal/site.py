"""A Metal site in a lab. The lab's own namespace is its network: gateways, two BIRD routers and the API's address."""

import dataclasses
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from slipway.lab.core import system
from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.lab.core.router import Router
from slipway.lab.fakes import guest, server_certificate
from slipway.lab.fakes.metal.account import MULTIHOP_ROUTERS, ROUTER_ASN, Record, Session
from slipway.rendering import render

PUBLIC = "198.18.0"
API_INSIDE = "198.18.255.254:8080"
API_HOST, METADATA_HOST = "api.equinix.com", "metadata.platformequinix.com"
HOSTS = {API_HOST: "198.18.255.254", METADATA_HOST: "198.18.255.253"}
"""What the site's DNS answers. Both addresses exist only inside the lab."""
_BASTION = "slipway-bastion"


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The configuration of the fake site."""

    token: str
    kubernetes_port: int
    multihop: bool = True
    pod_network: str = ""
    """If set, devices bring a fake pod network with these addresses."""


@dataclass(frozen=True)
class LoopbackPorts:
    """Ports on the real loopback."""

    api: int = 0
    bastion: int = 0
    kubernetes: int = 0


class Site:
    def __init__(self, lab: Lab) -> None:
        self.lab, self._lock = lab, threading.Lock()
        self.socket, self.state_file = lab.folder / "metal.sock", lab.folder / "metal-account.json"
        self.certificate, self.services_ready = lab.folder / "metal.crt", lab.folder / "metal-services.ready"

    @property
    def plan(self) -> Plan:
        return Plan(**json.loads((self.lab.folder / "metal-plan.json").read_text()))

    @property
    def loopback_ports(self) -> LoopbackPorts:
        file = self.lab.folder / "metal-doors.json"
        return LoopbackPorts(**json.loads(file.read_text())) if file.exists() else LoopbackPorts()

    @property
    def multihop(self) -> bool:
        return self.plan.multihop

    @property
    def routers(self) -> dict[str, Router]:
        """By the address at which devices reach them."""
        addresses = MULTIHOP_ROUTERS if self.multihop else [self.lab.gateway]
        return {address: Router(self.lab, f"metal-{number}") for number, address in enumerate(addresses, 1)}

    def open(self, plan: Plan, say: system.Say) -> LoopbackPorts:
        """Starts every part of the site that is not running."""
        lab, earlier = self.lab, self.loopback_ports
        (lab.folder / "metal-plan.json").write_text(json.dumps(dataclasses.asdict(plan)))
        lab.start()
        system.run(*lab.enter(), "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        own = [f"address replace {address}/32 dev lo" for address in MULTIHOP_ROUTERS]
        lab.ip("net", f"address replace {PUBLIC}.254/24 dev lab0", *own)
        if "lookup 101" not in system.run(*lab.enter(), "ip", "rule"):
            lab.ip("net", "rule add priority 101 lookup 101", "rule add priority 102 lookup 102")

        bastion = Machine(lab, _BASTION)
        if not bastion.folder.exists():
            Machine.create(lab, _BASTION, say)
        bastion.boot()
        lab.serve("metal", "The fake Metal", ready=self.socket)
        lab.balance("metal-inside", [str(self.socket)], API_INSIDE)
        self.serve_names()
        loopback_ports = LoopbackPorts(
            api=lab.publish("metal", [str(self.socket)], earlier.api),
            bastion=bastion.publish_ssh(earlier.bastion),
            kubernetes=lab.publish("api", self._api_servers(), earlier.kubernetes),
        )
        (lab.folder / "metal-doors.json").write_text(json.dumps(dataclasses.asdict(loopback_ports)))
        return loopback_ports

    def serve_names(self) -> None:
        """Starts the site's DNS, and what answers for its host names."""
        if not self.certificate.exists():
            server_certificate.write(self.certificate, list(HOSTS))
        self.lab.ip("net", *(f"address replace {address}/32 dev lo" for address in HOSTS.values()))
        self.lab.serve("metal.services", "The fake Metal's DNS", ready=self.services_ready, inside=True)

    def machines(self) -> dict[str, Machine]:
        """By their device's id."""
        return guest.machines(self.lab)

    def _api_servers(self) -> list[str]:
        """Returns every device's API address.

        Any may be a control plane, and the others refuse the connection at once.
        """
        return sorted(f"{machine.address}:{self.plan.kubernetes_port}" for machine in self.machines().values())

    def provision(self, device: Record, keys: Sequence[str]) -> list[Record]:
        with self._lock:
            machine = guest.create(self.lab, device["id"], device["hostname"])
            self.lab.publish("api", self._api_servers(), self.loopback_ports.kubernetes)
        public = f"{PUBLIC}.{machine.address.rpartition('.')[2]}"
        routes = [
            f"address replace {public}/24 dev eth0",
            f"route replace default via {PUBLIC}.254",
            f"route replace 10.0.0.0/8 via {self.lab.gateway}",
        ]
        guest.equip(machine, routes, device["userdata"], self.plan.pod_network)
        guest.write(machine, {"etc/ssh/lab_keys": "".join(f"{key.strip()}\n" for key in keys)})
        machine.boot({device["hostname"]: "127.0.1.1"})
        ipv4 = {"address_family": 4, "management": True, "cidr": 24}
        return [
            {**ipv4, "public": False, "address": machine.address, "gateway": self.lab.gateway},
            {**ipv4, "public": True, "address": public, "gateway": f"{PUBLIC}.254"},
        ]

    def deprovision(self, device: Record) -> None:
        if machine := self.machines().get(device["id"]):
            with self._lock:
                machine.destroy()
                self.lab.publish("api", self._api_servers(), self.loopback_ports.kubernetes)

    def route(self, sessions: Sequence[Session]) -> None:
        for number, (address, router) in enumerate(self.routers.items(), 1):
            facts = {"address": address, "asn": ROUTER_ASN, "table": 100 + number, "multihop": self.multihop}
            router.run(render("lab/metal-router.conf", sessions=sessions, **facts), self.lab.enter())
