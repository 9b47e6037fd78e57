"""Carries a project out in a lab: its servers are lab machines, and the lab's gateway is its network."""

import contextlib
import pathlib
import threading

from slipway.errors import SlipwayError
from slipway.lab.core import system, units
from slipway.lab.core.machine import Machine
from slipway.lab.fakes import guest, iptables
from slipway.lab.fakes.hetzner import cloud_init, fabric
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import Hardware, Project
from slipway.lab.fakes.hetzner.site import Site
from slipway.settings.lab import LabMachine

_GUEST_FILES = pathlib.Path(__file__).parent / "guest_files"


class WithIptables(LabMachine):
    """The machine for any image but Debian's, which is bare."""

    @property
    def software(self) -> list[str]:
        return ["iptables"]


class LabHardware(Hardware):
    def __init__(self, site: Site) -> None:
        self._site, self._lab, self._making = site, site.lab, threading.Lock()
        self._routing: list[str] = []
        self._rules = ""

    def _machine(self, server: Record) -> Machine | None:
        return self._site.machines().get(str(server["id"]))

    def _make(self, server: Record) -> Machine:
        first = cloud_init.read(server["name"], server["_user_data"])
        options = None if server["image"]["os_flavor"] == "debian" else WithIptables()
        with self._making:
            machine = guest.create(self._lab, str(server["id"]), first.hostname, options=options)
        guest.equip(machine, [], first.script, self._site.plan.pod_network, fabric.PRIVATE_LINK)
        guest.install(machine, _GUEST_FILES)
        keys = "".join(f"{key.strip()}\n" for key in server["_keys"])
        guest.write(machine, {"etc/ssh/lab_keys": keys, "var/lib/cloud/bootcmd": "", **first.files})
        return machine

    def boot(self, server: Record) -> None:
        machine = self._machine(server) or self._make(server)
        if machine.running:
            return
        self.halt(server, gently=False)  # it may have shut itself down, which leaves its interfaces
        is_first = not (machine.folder / "disk/var/lib/cloud/done").exists()
        is_late = is_first and bool(fabric.public_address(server))

        def rewire() -> None:
            self._lab.ip(f"net.{machine.name}", *fabric.public_interface(server))
            if not is_late:
                self._connect(server, machine, dhcp=True)

        machine.boot_rewired({(machine.folder / "disk/etc/hostname").read_text().strip(): "127.0.1.1"}, rewire)
        if is_late:
            self.plug(server)

    def _connect(self, server: Record, machine: Machine, *, dhcp: bool) -> None:
        holder, port = f"net.{machine.name}", f"s{server['id']}"
        for link in server["private_net"]:
            peer = f"name {fabric.PRIVATE_LINK} address {link['mac_address']} netns {self._lab.unit(holder).pid()}"
            # Servers cannot reach each other but through the gateway. Only the fake pod network needs a shared link.
            isolated = "off" if self._site.plan.pod_network else "on"
            self._lab.ip(
                "net",
                f"link add {port} mtu {fabric.PRIVATE_MTU} type veth peer {peer}",
                f"link set {port} master {fabric.BRIDGE} up",
                f"link set {port} type bridge_slave isolated {isolated}",
            )
            if dhcp:
                network = next(it for it in self._site.records.read()["networks"] if it["id"] == link["network"])
                self._lab.ip(holder, *fabric.lease(server, network))

    def _is_connected(self, server: Record) -> bool:
        return f"s{server['id']}@" in system.run(*self._lab.enter(), "ip", "link")

    def _disconnect(self, server: Record) -> None:
        with contextlib.suppress(SlipwayError):  # it has no private interface
            self._lab.ip("net", f"link del s{server['id']}")

    def plug(self, server: Record) -> None:
        if not server["private_net"]:
            self._disconnect(server)
        elif (machine := self._machine(server)) and machine.running and not self._is_connected(server):
            self._connect(server, machine, dhcp=self._site.plan.dhcp)

    def halt(self, server: Record, *, gently: bool) -> None:
        if not (machine := self._machine(server)):
            return
        if gently and machine.running:
            with contextlib.suppress(SlipwayError):  # the command may end with its machine
                machine.run("systemctl", "poweroff")
            units.wait_until(lambda: not machine.running, 120, 0.2)
        self._disconnect(server)
        machine.power_off()

    def remove(self, server: Record) -> None:
        self.halt(server, gently=False)
        with self._making:
            if machine := self._machine(server):
                machine.destroy()

    def follow(self, project: Project) -> None:
        if self._routing != (wanted := fabric.routing(project)):
            gone = [each.format("del") for each in reversed(self._routing) if each not in wanted]
            self._lab.ip("net", *gone, *(each.format("replace") for each in wanted))
            self._routing = wanted
        if self._rules != (rules := fabric.rules(project)):
            system.run(*self._lab.enter(), *iptables.restore_command(), stdin=rules)
            self._rules = rules
        self._site.records.write(project.records)
        self._site.power_cuts.write(project.power_cuts)
        self._site.lead_to_entrance()

    def health(self, balancer: int, port: int, server: int) -> str:
        return str(self._site.health.read().get(f"{balancer} {port} {server}", "unknown"))
