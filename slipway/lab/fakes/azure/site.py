"""An Azure region in a lab. The lab's network is the virtual network, and its machines follow the subscription."""

import base64
import dataclasses
import hashlib
import json
import pathlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from slipway.errors import SlipwayError
from slipway.lab.core import system, units
from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.lab.fakes import guest, server_certificate
from slipway.lab.fakes.azure import fabric, topology
from slipway.lab.fakes.azure.networking import PUBLIC
from slipway.lab.fakes.azure.subscription import Subscription
from slipway.lab.fakes.azure.topology import Server
from slipway.maps import lookup

_GUEST_FILES = pathlib.Path(__file__).parent / "guest_files"
_PLAN = "azure-plan.json"
_TRUSTED = "etc/ssl/certs/ca-certificates.crt"
_WITH_DISKS = "[Service]\nEnvironment=BASH_ENV=/usr/local/sbin/lab-disks\n"
# Machines send all through the gateway, which must neither point them at each other nor ask where a pod lives.
_KERNEL = (
    "cd /proc/sys/net/ipv4 && echo 1 >ip_forward && "
    "echo 0 | tee conf/all/send_redirects conf/lab0/send_redirects conf/all/rp_filter conf/lab0/rp_filter"
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The configuration of the fake region."""

    api_port: int
    """The public load balancer's port for the API, which is forwarded from the loopback interface."""
    pod_network: str = ""
    """If set, machines bring a fake pod network with these addresses."""
    machine_files: Sequence[str] = ()
    """Folders that are copied over the root of each new machine."""


@dataclass(frozen=True)
class LoopbackPorts:
    """Ports on the real loopback. Each leads to a public address, as from the internet."""

    bastion: int = 0
    api: int = 0


def reconcile(folder: pathlib.Path) -> None:
    """Carries out what has changed in a subscription, if that is a lab's. Any other exists only on paper."""
    if (folder / _PLAN).exists():
        Site(Lab(folder.name)).reconcile()


class Site:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.subscription = lab, Subscription(lab.folder)
        self.certificate = lab.folder / "azure-vaults.crt"
        self._shares = lab.folder / "azure-shares.txt"
        self.wired = lab.folder / "azure-wired.txt"
        """Holds the subscription's last revision that the network's rules have caught up with."""

    @property
    def plan(self) -> Plan:
        return Plan(**json.loads((self.lab.folder / _PLAN).read_text()))

    @property
    def loopback_ports(self) -> LoopbackPorts:
        file = self.lab.folder / "azure-doors.json"
        return LoopbackPorts(**json.loads(file.read_text())) if file.exists() else LoopbackPorts()

    def machine(self, hostname: str) -> Machine:
        return Machine(self.lab, hostname)

    def open(self, plan: Plan) -> LoopbackPorts:
        """Starts every part of the region that is not running."""
        lab = self.lab
        (temporary := lab.folder / "azure-plan.new").write_text(json.dumps(dataclasses.asdict(plan)))
        temporary.replace(lab.folder / _PLAN)
        lab.start()
        system.run(*lab.enter(), "sh", "-c", _KERNEL)
        own = [f"address replace {address}/32 dev lo" for address in (fabric.VISITOR, fabric.PROBER)]
        lab.ip("net", *own, f"route replace {PUBLIC} dev lab0 src {fabric.VISITOR}")
        if not self.certificate.exists():
            server_certificate.write(self.certificate, ["*.vault.azure.net"])
        lab.serve("azure", "The fake Azure", ready=self.wired, inside=True)
        (lab.folder / "azure-doors.json").write_text(json.dumps(dataclasses.asdict(self._publish_ports())))
        for machine in guest.machines(lab).values():
            if not machine.running:
                machine.boot()
        self.reconcile()
        return self.loopback_ports

    def _publish_ports(self) -> LoopbackPorts:
        records, earlier, port = self.subscription.records, self.loopback_ports, self.plan.api_port
        bastions = [f"{server.public}:22" for server in topology.servers(records) if server.public]
        fronts = [f"{each.address}:{port}" for each in topology.forwards(records) if each.public and each.port == port]
        return LoopbackPorts(
            self.lab.publish("bastion", bastions, earlier.bastion), self.lab.publish("api", fronts, earlier.api)
        )

    def reconcile(self) -> None:
        """Makes the network and the machines what the subscription says."""
        with system.locked(self.lab.folder / "azure-machines.lock"):
            wanted = {server.record["vmId"]: server for server in topology.servers(self.subscription.records)}
            self._await_wiring()
            self._publish_ports()
            present = guest.machines(self.lab)
            for key in present.keys() - wanted.keys():
                present[key].destroy()
            self._announce_shares()
            for key in sorted(wanted.keys() - present.keys()):
                self._provision(wanted[key])

    def _announce_shares(self) -> None:
        """With no SMB server, a fake mount.cifs finds the shares and their keys' digests in /etc/lab-shares."""
        records = self.subscription.records
        lines = [
            f"//{account['name']}.file.core.windows.net/{share['name']} {hashlib.sha256(key.encode()).hexdigest()}\n"
            for account in records.of("StorageAccount")
            for share in records.of("FileShare", account["id"])
            for key in account["_keys"]
        ]
        if not self._shares.exists() or self._shares.read_text() != "".join(lines):
            for machine in guest.machines(self.lab).values():
                if machine.running:
                    machine.run("tee", "/etc/lab-shares", stdin="".join(lines))
            self._shares.write_text("".join(lines))

    def _await_wiring(self) -> None:
        revision, unit = self.subscription.revision, self.lab.unit("azure")
        units.wait_until(lambda: not unit.running or int(self.wired.read_text()) >= revision, 120)
        if not unit.running or int(self.wired.read_text()) < revision:
            raise unit.failure("The fake Azure network has stopped. `slipway rehearse` starts it again.")

    def _provision(self, server: Server) -> None:
        record, lab, plan = server.record, self.lab, self.plan
        script = base64.b64decode(record["osProfile"].get("customData", "")).decode(errors="replace")
        if script and not script.startswith("#!"):
            raise SlipwayError(f"The fake cloud-init runs only scripts, and {server.hostname} has none.")
        machine = guest.create(lab, record["vmId"], server.hostname, server.address)
        routes = [
            f"route replace {lab.gateway} dev eth0",
            f"route replace {lab.network} via {lab.gateway} src {server.address}",
        ]
        guest.equip(machine, routes, script, plan.pod_network)
        guest.install(machine, _GUEST_FILES)
        guest.write(machine, self._files(server, machine))
        for folder in plan.machine_files:
            shutil.copytree(folder, machine.folder / "disk", symlinks=True, dirs_exist_ok=True)
        machine.boot({server.hostname: "127.0.1.1"})

    def _files(self, server: Server, machine: Machine) -> dict[str, str]:
        profile, certificate = server.record["osProfile"], self.certificate.read_text()
        keys = lookup(profile, "linuxConfiguration.ssh.publicKeys") or []
        disks = lookup(server.record, "storageProfile.dataDisks") or []
        return {
            "var/lib/lab-azure/admin": profile["adminUsername"],
            "var/lib/lab-azure/keys": "".join(f"{key['keyData'].strip()}\n" for key in keys),
            **{f"var/lib/lab-azure/lun-{disk['lun']}": "" for disk in disks},
            "etc/systemd/system/lab-user-data.service.d/disks.conf": _WITH_DISKS,
            "etc/lab-shares": self._shares.read_text(),
            "etc/ssh/sshd_config.d/azure.conf": "AuthorizedKeysFile .ssh/authorized_keys\n",
            "usr/local/share/ca-certificates/lab-vaults.crt": certificate,
            "usr/local/sbin/lab-runc": (machine.folder / "base/usr/local/sbin/runc").read_text(),
            _TRUSTED: (machine.folder / "base" / _TRUSTED).read_text() + certificate,
        }
