"""SSH connections: one for each host and jump host, shared by every operation of a run."""

import asyncio
import contextlib
import copy
import functools
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import asyncssh

from slipway.contract.kubeadm import Access, Login
from slipway.errors import BastionError, ConnectionLostError, HostKeyError, LocalError, SlipwayError, UnreachableError
from slipway.host import retry, shell, ssh_config, ssh_login, ssh_relay
from slipway.host.host_keys import HostKeyVerifier, public_text
from slipway.host.spare_sessions import SpareSessions
from slipway.host.ssh_config import HostConfig
from slipway.host.ssh_keys import LoginKeys
from slipway.host.ssh_login import LoginRefusedError as LoginRefusedError
from slipway.settings.ssh import Credentials, Ssh, split_destination

_CONNECT_SECONDS = 15
_REMEMBER_FAILURE_SECONDS = 30
_SESSIONS = 8  # sshd's MaxSessions defaults to 10
_STARTUPS = 8  # and above MaxStartups, by default 10, it drops connections that have not logged in yet
_MAX_HANDSHAKES = 100  # so that no handshake runs out of time while this process is busy with the others
_MANY = 50  # connections, from which on this process is slower than the network
_MAX_JUMPS = 10
_INHERITED = ("user", "port", "bastion", "sudo_password")
_KEY_FIELDS = ("private_key", "private_key_file", "passphrase")


class _ProxyJump(Login):
    """A jump host that ~/.ssh/config names. Nothing of the stack's settings applies to it."""

    earlier: str | None = None
    """The jump hosts that stand before it in the same line."""


@dataclass
class SshConnection:
    """An open SSH connection, with the host keys that were seen on the way."""

    connection: asyncssh.SSHClientConnection
    key: str
    jump_keys: dict[str, str]
    login: Login
    through: "SshConnection | None"
    is_relayed: bool = False
    """Whether the `ssh` program made the login."""
    is_one_of_many: bool = False
    sessions: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_SESSIONS))
    sudo_check: "asyncio.Future[asyncssh.SSHCompletedProcess] | None" = None
    """The one trial of the sudo password. Several wrong ones could lock the account."""
    has_run_a_script: bool = False

    @functools.cached_property
    def spares(self) -> SpareSessions:
        return SpareSessions(self.connection, _SESSIONS)

    @property
    def host_keys(self) -> dict[str, str]:
        return {**self.jump_keys, "host": self.key}


def _inherit(own: Credentials, defaults: Credentials, *names: str) -> dict[str, Any]:
    """Returns the defaults for the fields that `own` does not set. A key and its passphrase are inherited together."""
    names += () if own.private_key or own.private_key_file else _KEY_FIELDS
    return {name: getattr(defaults, name) for name in names if getattr(own, name) is None}


class Connections:
    """A pool of SSH connections."""

    def __init__(self, defaults: Ssh | None = None) -> None:
        self.defaults = defaults or Ssh()
        self._open: dict[Login, SshConnection] = {}
        self._failures: dict[Login, tuple[float, SlipwayError]] = {}
        self._connecting: defaultdict[Login, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._handshakes = asyncio.Semaphore(_MAX_HANDSHAKES)
        self._startups: defaultdict[object, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_STARTUPS))
        self._asking = asyncio.Lock()
        """Held while the `ssh` program logs in, so that a person gets one question at a time."""
        self._configs: dict[Login, list[HostConfig]] = {}
        self._reading: defaultdict[Login, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.early_logins: list[asyncio.Task[None]] = []
        self.has_reached_a_host = False
        self.connect_seconds: float = _CONNECT_SECONDS

    async def link(self, access: Access, wait: float = 0, *, booting: bool = False) -> SshConnection:
        """Returns an open connection, and retries for `wait` seconds.

        If the machine is `booting`, a refused login is retried too, since it may not have our key yet.
        """
        login = access.login.model_copy(update=_inherit(access.login, self.defaults, *_INHERITED))
        async for _ in retry.poll(wait, pause=2):
            try:
                link = await self._link(login, access.host_keys, "host", remember=not wait)
                self.has_reached_a_host = True
                return link
            except (UnreachableError, BastionError, ConnectionLostError, LoginRefusedError) as error:
                failure = error
                if isinstance(error, HostKeyError) or (isinstance(error, LoginRefusedError) and not booting):
                    break
        if login in self._open and type(failure) is UnreachableError:
            raise ConnectionLostError(f"it has stopped answering: {failure.cause}", "Run this again once it is back.")
        raise failure

    def anew(self) -> "Connections":
        """Returns an empty pool with the same settings."""
        other = Connections(self.defaults)
        other._configs, other._startups, other._handshakes = self._configs, self._startups, self._handshakes
        other._asking = self._asking
        return other

    def close(self) -> None:
        for link in self._open.values():
            link.connection.close()

    async def _link(self, login: Login, seen: dict[str, str], hop_id: str, *, remember: bool) -> SshConnection:
        # Even callers that retry share a recent failure. Otherwise each in turn would wait for a dead bastion.
        since = time.monotonic() - retry.scaled(_REMEMBER_FAILURE_SECONDS if remember else 1)
        async with self._connecting[login]:
            link = self._open.get(login)
            # If the caller recorded another host key than this connection has, connect again and verify it.
            if link and not link.connection.is_closed() and seen.get(hop_id, link.key) == link.key:
                return link
            when, failure = self._failures.get(login, (0.0, None))
            if failure and when > since:
                raise copy.copy(failure)
            try:
                self._open[login] = await self._connect(login, seen, hop_id, remember=remember)
            except (UnreachableError, LoginRefusedError) as error:
                if not isinstance(error, HostKeyError):
                    self._failures[login] = time.monotonic(), copy.copy(error)
                raise
            self._failures.pop(login, None)
            return self._open[login]

    async def _connect(self, login: Login, seen: dict[str, str], hop_id: str, *, remember: bool) -> SshConnection:
        jump_keys: dict[str, str] = {}
        through = None
        if jumps := await self._jumps(login):
            jump_id = " ".join(filter(None, [f"{jumps[0].address}:{jumps[0].port or 22}", login.bastion_id]))
            try:
                through = await self._link(jumps[0], seen, jump_id, remember=remember)
            except UnreachableError as error:
                raise BastionError(error.cause, error.remedy) from None
            jump_keys = {**through.jump_keys, jump_id: through.key}
        tunnel, prefix = through.connection if through else None, "" if hop_id == "host" else "the bastion "
        configs, refusals, found = await self._config_of(login), [], None
        for config in configs:
            async with self._startups[config.hostname, config.port], self._handshakes:
                try:
                    connection = await ssh_login.log_in(
                        config,
                        LoginKeys(login, config),
                        HostKeyVerifier(login.host_key, seen.get(hop_id), config),
                        tunnel=tunnel,
                        seconds=max(retry.scaled(self.connect_seconds), 5, int(config.get("connecttimeout") or 0)),
                        who=f"{prefix}{config.user}@{login.address}",
                    )
                except LoginRefusedError as error:
                    refusals.append(error)
                    continue
            if found:
                found.connection.close()
            key = connection.get_server_host_key()
            assert key is not None
            many = len(self._open) >= _MANY
            found = SshConnection(connection, public_text(key), jump_keys, login, through, is_one_of_many=many)
            if config is configs[-1] or prefix or login.sudo_password or await _may_be_root(connection):
                break
        if found:
            return found
        config, host_key = configs[0], refusals[0].host_key
        if login.bastion:  # `ssh` knows nothing of it, so the user's master for this address may lead to another host
            config = replace(config, options={**config.options, "controlpath": []})
        if login.private_key or login.private_key_file or not (host_key and ssh_relay.has_more_means(config)):
            raise refusals[0]
        async with self._asking:
            who = f"{prefix}{config.user}@{login.address}"
            connection = await ssh_relay.log_in(config, host_key, tunnel=tunnel, who=who)
        return SshConnection(connection, host_key, jump_keys, login, through, is_relayed=True)

    async def _config_of(self, login: Login) -> list[HostConfig]:
        async with self._reading[login]:
            if login not in self._configs:
                self._configs[login] = await asyncio.to_thread(_configs, login)
        return self._configs[login]

    async def _jumps(self, login: Login) -> list[Login]:
        """The jump hosts, starting with the one next to the host. A loop among them would wait for itself."""
        jumps: list[Login] = []
        while jump := await self._jump(jumps[-1] if jumps else login):
            if len(jumps) == _MAX_JUMPS:
                raise LocalError(
                    f"the `ProxyJump` lines of ~/.ssh/config for {login.address} go in a circle",
                    f"Give {jump.address} a `Host` entry with `ProxyJump none`.",
                )
            jumps.append(jump)
        return jumps

    async def _jump(self, login: Login) -> Login | None:
        if login.bastion:
            bastion = login.bastion.model_copy(update=_inherit(login.bastion, self.defaults, "user"))
            return Login(**dict(bastion) | _inherit(bastion, login, "user"))
        config = (await self._config_of(login))[0]
        if not (line := config.get("proxyjump")):
            return None
        earlier, _, last = config.expanded(line).rpartition(",")
        return _ProxyJump.model_validate(split_destination(last) | {"earlier": earlier or None})


async def _may_be_root(connection: asyncssh.SSHClientConnection) -> bool:
    with contextlib.suppress(asyncssh.Error, OSError):
        trial = connection.run(shell.as_root("true"), stdin=asyncssh.DEVNULL, encoding=None, timeout=_CONNECT_SECONDS)
        return (await trial).returncode == 0
    return False


def _configs(login: Login) -> list[HostConfig]:
    """OpenSSH's options for each user to try. If nothing names one, that is the local user as with `ssh`, then root."""
    is_jump = isinstance(login, _ProxyJump)
    own = ssh_config.read(login.address, login.user, login.port, getattr(login, "earlier", None))
    if login.user or is_jump or own.user == "root" or ssh_config.names_a_user(own):
        return [own]
    return [own, ssh_config.read(login.address, "root", login.port)]
