"""A lab machine as a cloud makes it: known by the cloud's id, and with what the cloud's image does at boot."""

import pathlib
import shutil
from collections.abc import Mapping, Sequence

from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.settings.lab import LabMachine

_FILES = pathlib.Path(__file__).parent / "guest_files"


def machines(lab: Lab) -> dict[str, Machine]:
    """Returns the lab's machines by their cloud id."""
    return {mark.read_text(): Machine(lab, mark.parent.name) for mark in lab.folder.glob("machines/*/device")}


def create(lab: Lab, key: str, hostname: str, address: str | None = None, options: LabMachine | None = None) -> Machine:
    # A replacement has the hostname of a machine that is still there.
    name = f"{hostname}-{key[:4]}" if Machine(lab, hostname).folder.exists() else hostname
    machine = Machine.create(lab, name, print, address, options=options)
    (machine.folder / "device").write_text(key)
    write(machine, {"etc/hostname": f"{hostname}\n", "var/lib/cloud/data/instance-id": f"{key}\n"})
    return machine


def write(machine: Machine, files: Mapping[str, str]) -> None:
    """Writes files to a machine's disk before it boots."""
    for path, text in files.items():
        (machine.folder / "disk" / path).parent.mkdir(parents=True, exist_ok=True)
        (machine.folder / "disk" / path).write_text(text)


def install(machine: Machine, folder: pathlib.Path) -> None:
    """A folder's services are enabled, and its scripts go into /usr/local/sbin."""
    wanted = machine.folder / "disk/etc/systemd/system/multi-user.target.wants"
    wanted.mkdir(parents=True, exist_ok=True)
    for unit in folder.glob("*.service"):
        shutil.copy(unit, wanted.parent)
        (wanted / unit.name).symlink_to(f"../{unit.name}")
    for script in folder.glob("*.sh"):
        write(machine, {(path := f"usr/local/sbin/{script.stem}"): script.read_text()})
        (machine.folder / "disk" / path).chmod(0o755)


def equip(machine: Machine, routes: Sequence[str], user_data: str, pod_network: str, link: str = "eth0") -> None:
    """Gives a machine its routes, as commands for `ip`, its user data and, with `pod_network`, a fake pod network.

    That uses the interface `link`, and its first address.
    """
    files = {
        "etc/lab-device": f"link={link}\npods={pod_network}\n",
        "etc/lab-routes": "".join(f"{route}\n" for route in routes),
        "var/lib/cloud/user-data": user_data,
    }
    write(machine, files)
    (machine.folder / "disk/var/lib/cloud/instance").mkdir()
    install(machine, _FILES)
