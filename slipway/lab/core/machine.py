"""A lab machine: a bare Debian with systemd and sshd, in a container with its own disk and network."""

import ipaddress
import pathlib
import shutil
import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from slipway.errors import SlipwayError
from slipway.lab.core import debian, network_managers, system, units
from slipway.lab.core.network import Lab
from slipway.settings.lab import IPV6_GATEWAY, LabMachine

_FIREWALLD_IS_STARTING = "! systemctl --quiet is-enabled firewalld || firewall-cmd --quiet --state || echo yes"


@dataclass(frozen=True)
class Machine:
    lab: Lab
    name: str

    @classmethod
    def create(
        cls,
        lab: Lab,
        name: str,
        say: system.Say,
        address: str | None = None,
        reserved: Collection[str] = (),
        options: LabMachine | None = None,
    ) -> "Machine":
        machine = cls(lab, name)
        machine.destroy()  # what an interrupted run left
        options = options or LabMachine()
        base = debian.root(options.debian, say, options.software)
        repositories = debian.repositories(options.debian, options.containerd, say)
        lab.add_to_mirror(*repositories.values())
        address = lab.lease(name, address, reserved)
        import asyncssh  # slow to import, and no preview needs it

        from slipway.host.host_keys import public_text

        key = asyncssh.generate_private_key("ssh-ed25519")
        machine.folder.mkdir(parents=True)
        (machine.folder / "base").symlink_to(base)
        (machine.folder / "address").write_text(address)
        if options.network:
            (machine.folder / "network-manager").write_text(options.network)
        files = {
            "apt/sources.list": "\n".join(f"deb [trusted=yes] http://mirror.lab/{path} ./" for path in repositories),
            "hostname": name,
            "machine-id": uuid.uuid4().hex,
            "resolv.conf": f"nameserver {lab.gateway}",
            "ssh/lab_keys": lab.key_file.with_suffix(".pub").read_text(),
            "ssh/ssh_host_ed25519_key.pub": public_text(key),
            "ssh/ssh_host_ed25519_key": key.export_private_key().decode(),
        }
        for path, text in files.items():
            machine._write(path, text, 0o600 if path.endswith("_key") else 0o644)
        return machine

    @property
    def folder(self) -> pathlib.Path:
        return self.lab.folder / "machines" / self.name

    @property
    def address(self) -> str:
        return (self.folder / "address").read_text()

    @property
    def id(self) -> str:
        return (self.folder / "disk/etc/machine-id").read_text().strip()

    @property
    def host_key(self) -> str:
        return (self.folder / "disk/etc/ssh/ssh_host_ed25519_key.pub").read_text().strip()

    @property
    def running(self) -> bool:
        return self._unit.running

    @property
    def _unit(self) -> units.Unit:
        return self.lab.unit(f"machine.{self.name}")

    def _read(self, name: str) -> str | None:
        return path.read_text() if (path := self.folder / name).exists() else None

    def _write(self, path: str, text: str, mode: int = 0o644) -> None:
        file = pathlib.Path("disk/etc", path)
        for folder in (self.folder / parent for parent in reversed(file.parents)):
            if not folder.exists():
                folder.mkdir()
                folder.chmod(0o755)
        (self.folder / file).write_text(text.strip() + "\n")
        (self.folder / file).chmod(mode)

    def give_ipv6(self, address: str | None) -> None:
        """Gives the machine an IPv6 address from its next boot. The default ends in the bits of its IPv4 address."""
        usual = ipaddress.IPv6Address(IPV6_GATEWAY) + int(ipaddress.IPv4Address(self.address))
        (self.folder / "ipv6").write_text(address or str(usual))

    def boot(self, names: Mapping[str, str] | None = None) -> None:
        """Boots the machine and waits for sshd. `names` go into /etc/hosts, since the lab has no DNS server."""
        self.boot_rewired(names, lambda: None)

    def boot_rewired(self, names: Mapping[str, str] | None, rewire: Callable[[], None]) -> None:
        """Like `boot`, but calls `rewire` to change the machine's interfaces before its system starts."""
        known = {
            "localhost": "127.0.0.1",
            self.name: "127.0.1.1",
            "mirror.lab": self.lab.gateway,
            **(names or {}),
        }
        hosts = "\n".join(f"{address} {name}" for name, address in known.items())
        if self.running:
            self.run("tee", "/etc/hosts", stdin=hosts + "\n")
            return
        self._write("hosts", hosts)
        holder = f"net.{self.name}"
        self.lab.plug(holder, self.address)
        if ipv6 := self._read("ipv6"):
            self.lab.add_ipv6(holder, ipv6)
        if manager := self._read("network-manager"):
            self._write(*network_managers.profile(manager, self.lab, self.address, ipv6))
            self.lab.ip(holder, "link set eth0 down", "address flush dev eth0")
        rewire()
        script, base = system.SCRIPTS / "boot.sh", (self.folder / "base").resolve()
        self._unit.start(*self.lab.enter(holder), "unshare", "--mount", "bash", script, self.folder, base, self.name)

        def ready() -> bool:
            inside = self.lab.enter(holder)
            if not (system.run(*inside, "ss", "-Htln", "sport = 22") and system.run(*inside, "ip", "route")):
                return False
            # sshd does not wait for firewalld to load its rules.
            return not (base / "usr/sbin/firewalld").exists() or not self.run("sh", "-c", _FIREWALLD_IS_STARTING)

        if not units.wait_until(lambda: not self.running or ready(), 120, pause=0.2) or not self.running:
            raise self._unit.failure(f"The machine {self.name} does not boot.")

    def publish_ssh(self, port: int = 0) -> int:
        return self.lab.publish(f"ssh.{self.name}", [f"{self.address}:22"], port)

    def power_off(self) -> None:
        self._unit.stop()
        self.lab.unplug(f"net.{self.name}")

    def destroy(self) -> None:
        self.power_off()
        self.lab.unit(f"forward.ssh.{self.name}").stop()
        if self.folder.exists():
            shutil.rmtree(self.folder)
        if self.lab.folder.exists():
            self.lab.end_lease(self.name)

    def enter(self) -> list[str]:
        """Returns the prefix for a command that runs as root on the machine."""
        pid = self._unit.pid("boot/payload/init.scope")
        if pid is None:
            raise SlipwayError(f"The machine {self.name} is not running.", "`pulumi up --refresh` boots it.")
        path = "PATH=/opt/slipway/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"
        return [
            "nsenter",
            "--all",
            f"--target={pid}",
            "env",
            "--ignore-environment",
            path,
            "HOME=/root",
            "TERM=xterm",
        ]

    def run(self, *command: object, stdin: str = "") -> str:
        return system.run(*self.enter(), *command, stdin=stdin)
