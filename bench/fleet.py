"""Fake hosts that take time, in numbers, behind one bastion."""

import asyncio
import collections
import ipaddress
import pathlib
import resource

from bench.stacks import Stack
from tests.support.simulated_host import Host
from tests.support.simulator import World

CONTROL_PLANES = ("cp-1", "cp-2", "cp-3")
WORK = {"packages": 6, "binaries": 3, "images": 3, "join": 6}
"""Seconds on a worker. It is Ready `_READY` seconds after it has its network, which makes 20."""
_READY = 2
SECONDS = {"Host": sum(WORK.values()) - WORK["join"], "Node": WORK["join"] + _READY}
"""The same, by resource."""
_REQUEST = 0.05
"""What any script takes on the control plane: about the time that kubectl needs to start."""


class Fleet(World):
    """Three control planes, and workers."""

    def __init__(self, *, timed: bool = True) -> None:
        super().__init__()
        self.timed = timed
        self.scripts: collections.Counter[tuple[str, str]] = collections.Counter()
        """How often each script ran, by role."""
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def __getitem__(self, name: str) -> Host:
        if name not in self.hosts:
            self.hosts[name] = Host(self, name, str(ipaddress.ip_address("198.18.0.1") + len(self.hosts)))
            self.power_on(name)
        return self.hosts[name]

    async def perform(self, host: Host, script: str, values: dict) -> str | None:
        worker = host.name.startswith("worker-")
        self.scripts["worker" if worker else "control plane", script] += 1
        if self.timed:
            await asyncio.sleep(WORK.get(script, 0) if worker else _REQUEST)
        output = self.simulate(host, script, values)
        if worker and self.timed and host.name in self.nodes:
            ready = self.nodes[host.name]["status"]["conditions"][0]
            if script == "join":
                ready["status"] = "False"
            elif any(path.startswith("/etc/cni/") for path in values.get("paths", ())):
                self._loop.call_later(_READY, ready.update, {"status": "True"})
        return output

    def stack(self, folder: pathlib.Path, bastion: int | None = None) -> Stack:
        """With its control planes up. `bastion` is a port that leads to the bastion."""
        stack = Stack(folder)
        (stack.home / "key").write_text(self.private_key)
        stack.config = {
            "cluster": {"version": "1.34.3", "podCidr": "10.128.0.0/14", "endpoint": "api.example.test"},
            "ssh": {"privateKeyFile": "~/key", "bastion": f"127.0.0.1:{bastion or self['bastion'].port}"},
            "nodes": {name: self.node(name) for name in CONTROL_PLANES},
        }
        stack.create()
        self.scripts.clear()
        return stack

    def add_workers(self, stack: Stack, count: int) -> None:
        """To the stack's file only."""
        stack.config["nodes"] |= {name: self.node(name) for name in (f"worker-{n + 1}" for n in range(count))}
