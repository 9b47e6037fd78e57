"""Load balancers that forward. Like Hetzner's, they are proxies, so a target sees the balancer's address."""

import asyncio
import contextlib
import fnmatch
import itertools
import ssl
from collections.abc import Mapping
from ipaddress import IPv4Address

from slipway.lab.fakes.hetzner import fabric
from slipway.lab.fakes.hetzner.kinds.balancers import LoadBalancers
from slipway.lab.fakes.hetzner.offer import Record
from slipway.lab.fakes.hetzner.project import PUBLIC, Project
from slipway.lab.fakes.hetzner.requests import HttpCheck

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
# Hetzner's health checks take any certificate.
_UNVERIFIED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_UNVERIFIED.check_hostname, _UNVERIFIED.verify_mode = False, ssl.CERT_NONE


async def join(client: Connection, server: Connection) -> None:
    """Copies in both directions until the server has finished."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
        with contextlib.suppress(OSError, NotImplementedError):  # TLS cannot close one direction
            writer.write_eof()

    with contextlib.closing(client[1]), contextlib.closing(server[1]):
        upwards = asyncio.create_task(copy(client[0], server[1]))
        await copy(server[0], client[1])
        upwards.cancel()


class _Service:
    """One port of one load balancer. It takes the healthy targets in turn."""

    def __init__(self, balancer: Record, service: Record) -> None:
        self.shape = self.shape_of(balancer, service)
        self.backends: Mapping[int, str] = {}
        self.health: dict[int, str] = {}
        self._balancer, self._service, self._turns = balancer, service, itertools.count()
        self._failures: dict[int, int] = {}

    @staticmethod
    def shape_of(balancer: Record, service: Record) -> tuple[list[str], Record]:
        return fabric.addresses(balancer), service

    async def start(self) -> None:
        port = fabric.own_port(self._service["listen_port"])
        self._listeners = [await asyncio.start_server(self._forward, address, port) for address in self.shape[0]]
        self._checking = asyncio.create_task(self._keep_checking())

    def stop(self) -> None:
        self._checking.cancel()
        for listener in self._listeners:
            listener.close()

    async def _connect(self, address: str, port: int, tls: ssl.SSLContext | None = None) -> Connection:
        own = fabric.public_address if IPv4Address(address) in PUBLIC else fabric.private_address
        return await asyncio.open_connection(address, port, local_addr=(own(self._balancer) or "", 0), ssl=tls)

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        healthy = [address for key, address in self.backends.items() if self.health.get(key) == "healthy"]
        with contextlib.closing(writer), contextlib.suppress(OSError):
            if healthy:
                connecting = self._connect(healthy[next(self._turns) % len(healthy)], self._service["destination_port"])
                await join((reader, writer), await asyncio.wait_for(connecting, 5))

    async def _passes(self, address: str) -> bool:
        check = self._service["health_check"]
        http = check.get("http") or HttpCheck().record() if check["protocol"] == "http" else {}
        reader, writer = await self._connect(address, check["port"], _UNVERIFIED if http.get("tls") else None)
        with contextlib.closing(writer):
            if not http:
                return True
            writer.write(f"GET {http['path']} HTTP/1.0\r\nHost: {http['domain'] or address}\r\n\r\n".encode())
            answer = (await reader.read()).decode(errors="replace")
        return any(fnmatch.fnmatch(answer[9:12], code) for code in http["status_codes"]) and http["response"] in answer

    async def _check(self, server: int, address: str) -> None:
        check, passed = self._service["health_check"], False
        with contextlib.suppress(OSError):
            passed = await asyncio.wait_for(self._passes(address), check["timeout"])
        self._failures[server] = 0 if passed else self._failures.get(server, 0) + 1
        if passed or self._failures[server] >= check["retries"]:
            self.health[server] = "healthy" if passed else "unhealthy"

    async def _keep_checking(self) -> None:
        while True:
            pause = asyncio.sleep(self._service["health_check"]["interval"] if self.backends else 0.5)
            await asyncio.gather(pause, *itertools.starmap(self._check, self.backends.items()))


class Balancers:
    def __init__(self) -> None:
        self._running: dict[tuple[int, int], _Service] = {}

    async def follow(self, project: Project) -> None:
        """Starts, changes and stops services as the project's records say."""
        wanted = {
            (it["id"], each["listen_port"]): (it, each) for it in project["load_balancers"] for each in it["services"]
        }
        for key, running in list(self._running.items()):
            if key not in wanted or running.shape != _Service.shape_of(*wanted[key]):
                self._running.pop(key).stop()
        for key, (balancer, service) in wanted.items():
            if key not in self._running:
                with contextlib.suppress(OSError):  # its address has gone since the records were read
                    await (new := _Service(balancer, service)).start()
                    self._running[key] = new
            if key in self._running:
                self._running[key].backends = LoadBalancers(project).backends(balancer)

    def health(self) -> dict[str, str]:
        return {
            f"{balancer} {port} {server}": status
            for (balancer, port), service in self._running.items()
            for server, status in service.health.items()
        }
