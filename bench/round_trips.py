"""Counts the round trips that adding a worker waits for, with the provider's handlers and fake hosts behind a bastion.

All of it runs on a clock that moves only while everything waits, so the count does not depend on the computer.
"""

import asyncio
import contextlib
import selectors
from collections.abc import Callable
from typing import Any
from unittest import mock

from bench.fleet import Fleet
from bench.relay import Relay
from slipway.contract.base import PropertyModel
from slipway.contract.host_inputs import shared_settings
from slipway.contract.kubeadm import Access, ClusterSpec, HostSpec, NetworkCheckSpec, NodeSpec
from slipway.provider.kubeadm.decide import targets
from slipway.provider.kubeadm.resources.cluster import Cluster
from slipway.provider.kubeadm.resources.host import Host
from slipway.provider.kubeadm.resources.network_check import NetworkCheck
from slipway.provider.kubeadm.resources.node import Node
from slipway.provider.runtime.handler import Operation, Session
from slipway.settings import cluster
from slipway.settings.ssh import Ssh

_DELAY = 0.1
_LOOPBACK_SECONDS = 0.01  # what is sent has arrived by then
_ENDPOINT = "api.example.test:6443"
_SETTINGS = {"version": "1.34.3", "endpoint": _ENDPOINT, "hardened": True}


class _Clock(selectors.DefaultSelector):
    """Skips each wait for a timer, while it `runs`."""

    now, runs = 0.0, False

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        events = super().select(0 if timeout == 0 else _LOOPBACK_SECONDS)
        if self.runs and timeout and not events:
            self.now += timeout
        return events


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__(clock := _Clock())
        self.clock = clock

    def time(self) -> float:
        return self.clock.now

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> "asyncio.Future[Any]":
        """Without a thread, during whose work the clock would move."""

        async def call() -> Any:
            return func(*args)

        return self.create_task(call())


class _Run:
    """Calls the handlers in the order of a `pulumi up`."""

    def __init__(self, fleet: Fleet, bastion: int) -> None:
        ssh = Ssh.model_validate({"user": "root", "privateKey": fleet.private_key, "bastion": f"127.0.0.1:{bastion}"})
        self.fleet, self.session = fleet, Session(ssh, included={targets.CLUSTER})
        settings = shared_settings(cluster.Cluster.model_validate(_SETTINGS))
        self.shared = {"clusterId": "c", "version": settings.version, "settings": settings, "endpoint": _ENDPOINT}

    @property
    def op(self) -> Operation:
        return Operation(self.session, lambda *_: asyncio.sleep(0))

    async def host(self, name: str) -> dict[str, Any]:
        """Returns the inputs and the outputs of the new Host."""
        node = self.fleet.node(name)
        inputs = {"name": name, "role": node["role"], "login": {"address": node["address"], **node["ssh"]}}
        state = await Host().create(self.op, HostSpec.model_validate(self.shared | inputs))
        return inputs | state.model_dump(exclude_none=True)

    async def node(self, host: dict[str, Any], leader: dict[str, Any]) -> None:
        known = {"authorityHash": "h", "controlPlanes": {leader["name"]: Access.model_validate(leader)}}
        await Node().create(self.op, NodeSpec.model_validate(self.shared | host | known))


async def _count(fleet: Fleet, loop: _Loop) -> int:
    relay = Relay(fleet["bastion"].port)
    async with await asyncio.start_server(relay.accept, "127.0.0.1") as server:
        first, second = (_Run(fleet, server.sockets[0].getsockname()[1]) for _ in range(2))
        with contextlib.closing(first.session.connections), contextlib.closing(second.session.connections):
            loop.clock.runs = True
            leader = await first.host("cp-1")
            roster = {"cp-1": leader}
            await Cluster().create(first.op, ClusterSpec.model_validate(first.shared | {"name": "c", "roster": roster}))
            await first.node(leader, leader)

            fleet.scripts.clear()
            relay.delay, began = _DELAY, loop.time()
            Host().diff(second.op, leader, inputs := leader | {"clusterId": "c"}, inputs)
            roster["worker-1"] = await second.host("worker-1")
            await second.node(roster["worker-1"], leader)
            old, new = (
                NetworkCheckSpec.model_validate(second.shared | {"joins": joins, "roster": roster})
                for joins in ({}, {"worker-1": "new"})
            )
            await NetworkCheck().update(second.op, new, PropertyModel(), old)
            trips = round((loop.time() - began) / _DELAY)
        await asyncio.sleep(10 * _DELAY)  # for the connections to close
        loop.clock.runs = False
        return trips


def count() -> tuple[int, int]:
    """Returns the round trips, from the open TCP connection on, and the scripts."""
    loop = _Loop()
    with mock.patch.object(asyncio, "new_event_loop", return_value=loop):
        fleet = Fleet(timed=False)
    with contextlib.closing(fleet):
        for name in ("bastion", "cp-1", "worker-1"):
            fleet.node(name)  # which starts it
        trips = asyncio.run_coroutine_threadsafe(_count(fleet, loop), loop).result()
        assert (fleet.nodes.keys(), fleet.network_tests) == ({"cp-1", "worker-1"}, 1)
        return trips, fleet.scripts.total()
