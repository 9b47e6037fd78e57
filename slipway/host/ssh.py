"""SSH connections: one for each host and jump host, shared by every operation of a run."""

import asyncio
import copy
import errno
import functools
import os
import pathlib
import socket
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import asyncssh
from pydantic import SecretStr

from slipway.contract.kubeadm import Access, Login
from slipway.errors import BastionError, ConnectionLostError, HostKeyError, LocalError, SlipwayError, UnreachableError
from slipway.host import retry
from slipway.host.host_keys import HostKeyVerifier, public_text
from slipway.settings.ssh import Bastion, Credentials, Ssh, split_destination

_CONNECT_SECONDS = 15
_REMEMBER_FAILURE_SECONDS = 30
_SESSIONS = 8  # sshd's MaxSessions defaults to 10
_STARTUPS = 8  # and above MaxStartups, by default 10, it drops connections that have not logged in yet
_MAX_HANDSHAKES = 100  # so that no handshake runs out of time while this process is busy with the others
# asyncssh prefers ChaCha20, for which it needs several times the CPU.
_CIPHERS = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"
_NETWORK_ERRORS = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH)
_UNKNOWN_NAME = (socket.EAI_NONAME, socket.EAI_NODATA)
_KEY_FIELDS = ("private_key", "private_key_file", "passphrase")


class LoginRefusedError(SlipwayError):
    pass


@dataclass
class SshConnection:
    """An open SSH connection, with the host keys that were seen on the way."""

    connection: asyncssh.SSHClientConnection
    key: str
    jump_keys: dict[str, str]
    login: Login
    through: "SshConnection | None"
    sessions: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_SESSIONS))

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
        self._keys = functools.cache(_keys)  # a passphrase is slow by design
        self.has_reached_a_host = False
        self.connect_seconds: float = _CONNECT_SECONDS

    async def link(self, access: Access, wait: float = 0, *, booting: bool = False) -> SshConnection:
        """Returns an open connection, and retries for `wait` seconds.

        If the machine is `booting`, a refused login is retried too, since it may not have our key yet.
        """
        login = access.login.model_copy(update=_inherit(access.login, self.defaults, "user", "port", "bastion"))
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
        """Returns an empty pool with the same settings and keys."""
        other = Connections(self.defaults)
        other._keys, other._startups, other._handshakes = self._keys, self._startups, self._handshakes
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
        config = _user_config(login)
        user = login.user or config.get("User") or "root"
        who = f"{'' if hop_id == 'host' else 'the bastion '}{user}@{login.address}"
        route: dict[str, Any] = {}
        jump_keys: dict[str, str] = {}
        through = None
        if jump := self._jump(login, config.get("ProxyJump"), hop_id):
            jump_id = " ".join(filter(None, [f"{jump.address}:{jump.port or 22}", login.bastion_id]))
            try:
                through = await self._link(jump, seen, jump_id, remember=remember)
            except UnreachableError as error:
                raise BastionError(error.cause, error.remedy) from None
            jump_keys = {**through.jump_keys, jump_id: through.key}
            route = {"tunnel": through.connection, "proxy_command": None}
        files = [*config.get("UserKnownHostsFile", ["~/.ssh/known_hosts"]), "/etc/ssh/ssh_known_hosts"]
        trust = HostKeyVerifier(login.host_key, seen.get(hop_id), files)
        sshd = config.get("Hostname", login.address), login.port or config.get("Port", 22)
        try:
            async with self._startups[sshd], self._handshakes:
                connection = await asyncssh.connect(
                    login.address,
                    login.port or (),
                    username=user,
                    known_hosts=trust.expected,
                    client_factory=lambda: trust,
                    agent_forwarding=False,
                    request_pty=False,
                    connect_timeout=max(retry.scaled(self.connect_seconds), 5),
                    keepalive_interval=10,
                    keepalive_count_max=6,
                    encryption_algs=() if config.get("Ciphers") else _CIPHERS,
                    **route,
                    **_identity_files(config) | self._keys(login.private_key, login.private_key_file, login.passphrase),
                )
        except (OSError, ValueError, asyncssh.Error) as error:
            raise _explained(error, who, trust) from None
        key = connection.get_server_host_key()
        assert key is not None
        return SshConnection(connection, public_text(key), jump_keys, login, through)

    def _jump(self, login: Login, proxy_jump: str | None, hop_id: str) -> Login | None:
        if login.bastion and hop_id == "host":
            inherited = _inherit(login.bastion, self.defaults, "user")
            bastion = login.bastion.model_copy(update=inherited)
            return Login(**dict(bastion) | _inherit(bastion, login, "user"))
        if login.bastion:
            return Login(**dict(login.bastion))
        if not proxy_jump:
            return None
        *earlier, last = (Bastion.model_validate(split_destination(hop)) for hop in proxy_jump.split(","))
        if len(earlier) > 1 or last.address == login.address:
            raise LocalError(
                f"cannot follow `ProxyJump {proxy_jump}` of ~/.ssh/config for {login.address}",
                "Name at most two hops in one line, and give each further hop a `Host` entry of its own.",
            )
        return Login(**dict(last), bastion=earlier[0] if earlier else None)


def _is_network_error(error: Exception) -> bool:
    if isinstance(error, asyncssh.ChannelOpenError):
        return error.code == asyncssh.OPEN_CONNECT_FAILED
    if isinstance(error, socket.gaierror):
        return error.errno in _UNKNOWN_NAME
    if isinstance(error, ConnectionError | TimeoutError | asyncssh.ConnectionLost):
        return True
    # asyncio gives no number if it tried several addresses, and each failed in its own way.
    return type(error) is OSError and error.errno in (None, *_NETWORK_ERRORS)


def _explained(error: Exception, who: str, trust: HostKeyVerifier) -> SlipwayError:
    """Translates a connection failure into an error for the user.

    Only a network error counts as unreachable, because removing a node skips an unreachable host.
    """
    reason = getattr(error, "reason", None) or _describe(error)
    if isinstance(error, asyncssh.HostKeyNotVerifiable) or (
        isinstance(error, asyncssh.KeyExchangeFailed) and "host key" in reason
    ):
        return HostKeyError(
            f"the host key of {who} does not match {trust.source or 'what we accept'}: "
            + (f"it offers {trust.offered}" if trust.offered else reason),
            "If the machine was reinstalled, check its new key and pin it with `hostKey`.",
        )
    if isinstance(error, asyncssh.PermissionDenied):
        return LoginRefusedError(f"{who} refused the login", "Check `ssh.user`, and the key in `ssh` or in your agent.")
    if not _is_network_error(error):
        subject = f"{file}: " if (file := getattr(error, "filename", None)) else ""
        return LocalError(
            f"this computer cannot log in to {who}: {subject}{reason}",
            "Check `ssh`, ~/.ssh/config and the files and programs that they name.",
        )
    if trust.has_answered:
        return ConnectionLostError(
            f"{who} answers, but the login did not finish: {reason}",
            "Check your SSH agent and ~/.ssh/config, and run this again.",
        )
    return UnreachableError(
        f"cannot reach {who} over SSH: {reason}",
        "Check the address, the port and the bastion, and that the machine is on.",
    )


def _identity_files(config: Any) -> dict[str, Any]:
    """Returns the key files of ~/.ssh/config that exist. OpenSSH skips an `IdentityFile` that does not exist."""
    files = config.get("IdentityFile")
    return {"client_keys": [file for file in files if pathlib.Path(file).expanduser().exists()]} if files else {}


def _describe(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return "no answer in time" if isinstance(error, TimeoutError) else os.strerror(number) if number > 0 else str(error)


def _user_config(login: Login) -> Any:
    try:
        return asyncssh.SSHClientConnectionOptions(
            config=(), host=login.address, port=login.port or (), client_keys=None
        ).config
    except ValueError as error:
        raise LocalError(f"cannot read ~/.ssh/config: {error}", "Fix that line.") from None


def _keys(text: SecretStr | None, file: str | None, secret: SecretStr | None) -> dict[str, Any]:
    """Returns asyncssh's options for a login's key. If one is given, no other is offered: sshd hangs up after six."""
    passphrase = secret.get_secret_value() if secret else None
    what = file or "`privateKey`"
    try:
        if text:
            key = asyncssh.import_private_key(text.get_secret_value().strip() + "\n", passphrase)
        elif file:
            key = asyncssh.read_private_key(pathlib.Path(file).expanduser(), passphrase)
        else:
            return {"passphrase": passphrase, "ignore_encrypted": True}
    except (OSError, ValueError) as error:
        raise LocalError(
            f"cannot use the SSH key {what}: {_describe(error)}",
            "Give a private key, with `passphrase` if it has one, or leave it out to use your agent.",
        ) from None
    return {"client_keys": [key], "agent_path": None}
