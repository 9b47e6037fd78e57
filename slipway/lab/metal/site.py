"""A Metal site in a lab. The lab's own namespace is its network: gateways, two BIRD routers and the API's address."""

import dataclasses
import json
import os
import pathlib
import shutil
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from slipway.lab import system, units
from slipway.lab.machine import Machine
from slipway.lab.metal.account import MULTIHOP_ROUTERS, ROUTER_ASN, Record, Session
from slipway.lab.network import Lab
from slipway.lab.router import Router
from slipway.rendering import render

PUBLIC = "198.18.0"
API_INSIDE = "198.18.255.254:8080"
_DEVICE_FILES = pathlib.Path(__file__).parent / "device"
_BASTION = "slipway-bastion"


@dataclass(frozen=True, kw_only=True)
class Plan:
    token: str
    kubernetes_port: int
    multihop: bool = True
    pod_network: str = ""
    """If set, devices bring a stand-in for the pod network with these addresses."""


@dataclass(frozen=True)
class Doors:
    """Ports on the real loopback."""

    api: int = 0
    bastion: int = 0
    kubernetes: int = 0


class Site:
    def __init__(self, lab: Lab) -> None:
        self.lab, self._lock = lab, threading.Lock()
        self.socket, self.ledger = lab.folder / "metal.sock", lab.folder / "metal-account.json"

    @property
    def plan(self) -> Plan:
        return Plan(**json.loads((self.lab.folder / "metal-plan.json").read_text()))

    @property
    def doors(self) -> Doors:
        file = self.lab.folder / "metal-doors.json"
        return Doors(**json.loads(file.read_text())) if file.exists() else Doors()

    @property
    def multihop(self) -> bool:
        return self.plan.multihop

    @property
    def routers(self) -> dict[str, Router]:
        """By the address at which devices reach them."""
        addresses = MULTIHOP_ROUTERS if self.multihop else [self.lab.gateway]
        return {address: Router(self.lab, f"metal-{number}") for number, address in enumerate(addresses, 1)}

    def open(self, plan: Plan, say: system.Say) -> Doors:
        """Starts whatever of it is not running."""
        lab, earlier = self.lab, self.doors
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
        self._serve()
        lab.balance("metal-inside", [str(self.socket)], API_INSIDE)
        doors = Doors(
            api=lab.publish("metal", [str(self.socket)], earlier.api),
            bastion=bastion.publish_ssh(earlier.bastion),
            kubernetes=lab.publish("api", self._api_servers(), earlier.kubernetes),
        )
        (lab.folder / "metal-doors.json").write_text(json.dumps(dataclasses.asdict(doors)))
        return doors

    def _serve(self) -> None:
        unit = self.lab.unit("metal")
        if not unit.running:
            self.socket.unlink(missing_ok=True)
            variables = [f"SLIPWAY_CACHE={system.cache().absolute()}", f"PYTHONPATH={os.environ.get('PYTHONPATH', '')}"]
            unit.start("env", *variables, sys.executable, "-m", "slipway.lab.metal", self.lab.id)
            if not units.wait_until(lambda: self.socket.exists() or not unit.running, 300) or not unit.running:
                raise unit.failure("The stand-in for Metal does not start.")

    def machines(self) -> dict[str, Machine]:
        """By their device's id."""
        marks = self.lab.folder.glob("machines/*/device")
        return {mark.read_text(): Machine(self.lab, mark.parent.name) for mark in marks}

    def _api_servers(self) -> list[str]:
        """Any device may be a control plane. The others refuse at once."""
        return sorted(f"{machine.address}:{self.plan.kubernetes_port}" for machine in self.machines().values())

    def provision(self, device: Record, keys: Sequence[str]) -> list[Record]:
        with self._lock:
            # A replacement has the hostname of a device that is still there.
            name = device["hostname"] + f"-{device['id'][:4]}" * Machine(self.lab, device["hostname"]).folder.exists()
            machine = Machine.create(self.lab, name, print)
            (machine.folder / "device").write_text(device["id"])
            self.lab.publish("api", self._api_servers(), self.doors.kubernetes)
        public = f"{PUBLIC}.{machine.address.rpartition('.')[2]}"
        self._write_image(machine, device, keys, public)
        machine.boot({device["hostname"]: "127.0.1.1"})
        ipv4 = {"address_family": 4, "management": True, "cidr": 24}
        return [
            {**ipv4, "public": False, "address": machine.address, "gateway": self.lab.gateway},
            {**ipv4, "public": True, "address": public, "gateway": f"{PUBLIC}.254"},
        ]

    def _write_image(self, machine: Machine, device: Record, keys: Sequence[str], public: str) -> None:
        facts = {
            "public": public,
            "private": machine.address,
            "gateway": self.lab.gateway,
            "pods": self.plan.pod_network,
        }
        files = {
            "etc/hostname": f"{device['hostname']}\n",
            "etc/ssh/lab_keys": "".join(f"{key.strip()}\n" for key in keys),
            "etc/lab-device": "".join(f"{name}={value}\n" for name, value in facts.items()),
            "var/lib/cloud/data/instance-id": f"{device['id']}\n",
            "var/lib/cloud/user-data": device["userdata"],
        }
        disk = machine.folder / "disk"
        wanted = disk / "etc/systemd/system/multi-user.target.wants"
        for folder in (wanted, disk / "var/lib/cloud/data", disk / "usr/local/sbin"):
            folder.mkdir(parents=True)
        for path, text in files.items():
            (disk / path).write_text(text)
        shutil.copy(_DEVICE_FILES / "lab-device.sh", disk / "usr/local/sbin")
        for unit in _DEVICE_FILES.glob("*.service"):
            shutil.copy(unit, wanted.parent)
            (wanted / unit.name).symlink_to(f"../{unit.name}")

    def deprovision(self, device: Record) -> None:
        if machine := self.machines().get(device["id"]):
            with self._lock:
                machine.destroy()
                self.lab.publish("api", self._api_servers(), self.doors.kubernetes)

    def route(self, sessions: Sequence[Session]) -> None:
        for number, (address, router) in enumerate(self.routers.items(), 1):
            facts = {"address": address, "asn": ROUTER_ASN, "table": 100 + number, "multihop": self.multihop}
            router.run(render("lab/metal-router.conf", sessions=sessions, **facts), self.lab.enter())
