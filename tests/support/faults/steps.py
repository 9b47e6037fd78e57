"""Seeing each command that SSH brings to a lab machine, and laying hands on its processes."""

import contextlib
import pathlib
import re
import select
import socket
import threading

from slipway.lab.core import units
from slipway.lab.core.machine import Machine
from slipway.lab.fakes import guest
from tests.support.simulated_host import values_of

_PORT = 7000  # as in gate.sh
_TELLING = ("unit", "action", "keys", "arguments")


def alike(text):
    """Without what differs from run to run, or between nodes that do the same."""
    text = re.sub(r"\b(cp-1|cp-\d|worker-\d)(-m\d+)?\b", lambda found: re.sub(r"-[2-9]", "-n", found[1]), text)
    return re.sub(r"(bootstrap-token|coredns)-\S+|\b[0-9a-f]{12,16}\b", lambda found: found[1] or "ID", text)


def label(command, script):
    """Such as `files kubelet` or `kubectl get nodes`."""
    if not script:
        return "upload" if "cat >" in command else "download"
    values = values_of(script)
    words = [values["script"]]
    for value in filter(None, map(values.get, _TELLING)):
        words += [word for word in (value.split() if isinstance(value, str) else value) if not word.startswith("-")]
    if words[:2] == ["kubectl", "patch"] and '"unschedulable"' in values["input"]:
        words.append("cordon" if '"unschedulable": true' in values["input"] else "uncordon")
    if words == ["files"]:
        words.append(values["paths"][0].rpartition("/")[2])
    return alike(" ".join(words))


def about(pid, name):
    """A file of /proc/PID, or nothing if that process has ended."""
    with contextlib.suppress(OSError):
        return pathlib.Path(f"/proc/{pid}/{name}").read_text(errors="replace").replace("\0", " ")
    return ""


def members(cgroup):
    with contextlib.suppress(OSError):
        return [int(pid) for pid in (cgroup / "cgroup.procs").read_text().split()]
    return []


def _parent(pid):
    found = re.search(r"^PPid:\s(\d+)", about(pid, "status"), re.MULTILINE)
    return found and int(found[1])


def _session(pid):
    """The sshd that serves a command. For a script of a sequence, that is further up than its parent."""
    while pid and not about(pid, "comm").startswith("sshd"):
        pid = _parent(pid)
    return pid


class Step:
    def __init__(self, lab, connection):
        self._connection, received = connection, b""
        while received.count(b"\0") < 4:
            received += connection.recv(1 << 20) or b"\0"
        host, self._inner_pid, command, script, _ = received.decode().split("\0")
        self.machine = Machine(lab, host)
        self.name = f"{alike(host)}: {label(command, script)}"
        self.changes = bool(re.search(r"^exclusive(?!\()", script, re.MULTILINE))
        self._sshd = lab.unit(f"machine.{host}").cgroup / "boot/payload/system.slice/ssh.service"
        self._cgroup = self._sshd / f"step-{self._inner_pid}"
        self._pid = self.session = None

    def enclose(self):
        """Before it begins: gives it a cgroup, which then has all of its processes."""
        inner = re.compile(rf"^NSpid:.*\s{self._inner_pid}$", re.MULTILINE)
        with contextlib.suppress(ValueError, OSError):  # a fault at another step has just ended it
            (self._pid,) = (pid for pid in members(self._sshd) if inner.search(about(pid, "status")))
            self._cgroup.mkdir()
            (self._cgroup / "cgroup.procs").write_text(str(self._pid))
            self.session = _session(self._pid)

    @property
    def is_connected(self):
        """Whether it lives, and so does the sshd that serves it."""
        return self.session in members(self._sshd) and _session(self._pid) == self.session

    def go_on(self):
        """Lets it begin, and later lets its exit status through."""
        with contextlib.suppress(OSError):
            self._connection.sendall(b"\n")

    def ends_within(self, seconds):
        return bool(select.select([self._connection], [], [], seconds)[0])

    def freeze(self):
        (self._cgroup / "cgroup.freeze").write_text("1")
        units.wait_until(lambda: "frozen 1" in (self._cgroup / "cgroup.events").read_text(), 5)

    def thaw(self):
        with contextlib.suppress(OSError):  # gone in a reboot
            (self._cgroup / "cgroup.freeze").write_text("0")

    @property
    def programs(self):
        """What it runs now, besides shells."""
        names = (about(pid, "comm").strip() for pid in members(self._cgroup))
        return sorted(set(names) - {"", "bash", "sh", "sudo"})

    @property
    def holds_a_lock(self):
        return any("FLOCK" in about(pid, f"fdinfo/{fd}") for pid in members(self._cgroup) for fd in range(3, 12))

    @property
    def is_waited_for(self):
        """Whether another command on its machine stands at a lock."""
        others = [self._sshd, *(each for each in self._sshd.glob("step-*") if each != self._cgroup)]
        return any(about(pid, "comm") == "flock\n" for cgroup in others for pid in members(cgroup))


class Gates:
    """Calls `attend` with each step, in a thread of its own. The step begins once that has called `go_on`."""

    def __init__(self, lab):
        self.lab, self.attend = lab, None
        self._listener = socket.create_server(str(path := lab.folder / "gates"), family=socket.AF_UNIX)
        lab.balance("gates", [str(path)], f"{lab.gateway}:{_PORT}")
        threading.Thread(target=self._accept, daemon=True).start()

    def fit(self, machine):
        """Before it boots."""
        files = {
            "etc/ssh/gate.sh": pathlib.Path(__file__).with_name("gate.sh").read_text(),
            "etc/ssh/sshd_config.d/gate.conf": "ForceCommand exec bash /etc/ssh/gate.sh\n",
        }
        guest.write(machine, files)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, connection):
        # Without the harness on the line, a gate lets everything through.
        with connection:
            step = Step(self.lab, connection)
            if attend := self.attend:
                attend(step)
