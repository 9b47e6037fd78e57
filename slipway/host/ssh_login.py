"""One SSH login, with the options that OpenSSH would use, and the explanation of its failure."""

import asyncio
import contextlib
import errno
import os
import socket
import sys
from collections.abc import AsyncIterator, Sequence
from typing import Any

import asyncssh
from asyncssh.encryption import get_encryption_algs
from asyncssh.kex import get_kex_algs
from asyncssh.mac import get_mac_algs

from slipway.errors import BastionError, ConnectionLostError, HostKeyError, LocalError, SlipwayError, UnreachableError
from slipway.host.host_keys import HostKeyVerifier, public_text
from slipway.host.ssh_config import HostConfig
from slipway.host.ssh_keys import LoginKeys
from slipway.host.ssh_proxy import Proxy

_NETWORK_ERRORS = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH)
_UNKNOWN_NAME = (socket.EAI_NONAME, socket.EAI_NODATA)
_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}


class LoginRefusedError(SlipwayError):
    host_key: str | None = None
    """The key that the host showed before it refused, and that was accepted."""


class _Client(asyncssh.SSHClient):
    def __init__(self, trust: HostKeyVerifier, offers: AsyncIterator[asyncssh.SSHKeyPair]) -> None:
        self._trust, self._offers = trust, offers
        self._connection: asyncssh.SSHClientConnection | None = None
        self.proxy: Proxy | None = None

    def connection_made(self, conn: asyncssh.SSHClientConnection) -> None:
        self._connection = conn

    def connection_lost(self, exc: Exception | None) -> None:
        if self.proxy:
            self.proxy.close()

    @property
    def has_answered(self) -> bool:
        """Whether an SSH server has named its version."""
        return bool(self._connection and self._connection.get_extra_info("server_version"))

    @property
    def host_key(self) -> str | None:
        key = self._connection.get_server_host_key() if self._connection else None
        return public_text(key) if key else None

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        return self._trust.accepts_unexpected(key)

    def begin_auth(self, username: str) -> None:
        assert self.host_key
        self._trust.refuse_if_revoked(self.host_key)

    async def public_key_auth_requested(self) -> asyncssh.SSHKeyPair | None:
        pair = await anext(self._offers, None)
        # sshd refuses the name for SHA-1, and asyncssh would try this one only if more keys were waiting.
        if pair and pair.algorithm == b"ssh-rsa-cert-v01@openssh.com":
            pair.algorithm, pair.sig_algorithms = b"rsa-sha2-256-cert-v01@openssh.com", (b"rsa-sha2-256",)
        return pair


async def log_in(
    config: HostConfig,
    keys: LoginKeys,
    trust: HostKeyVerifier,
    *,
    tunnel: asyncssh.SSHClientConnection | None,
    seconds: float,
    who: str,
) -> asyncssh.SSHClientConnection:
    """`who` names the user and the host in errors."""
    async with contextlib.AsyncExitStack() as stack:
        client = _Client(trust, keys.offers(stack))
        try:
            async with asyncio.timeout(seconds):
                if not tunnel and (command := config.get("proxycommand")):
                    client.proxy = Proxy(config, command)
                return await asyncssh.connect(
                    config.hostname,
                    config.port,
                    config=None,
                    username=config.user,
                    client_factory=lambda: client,
                    client_keys=None,
                    tunnel=tunnel,
                    sock=await client.proxy.socket() if client.proxy else None,
                    request_pty=False,
                    keepalive_interval=10,
                    keepalive_count_max=6,
                    **trust.options,
                    **_transport(config),
                )
        except (OSError, ValueError, asyncssh.Error) as error:
            client.connection_lost(error)
            raise _explained(error, who, client, trust, keys) from None


def _transport(config: HostConfig) -> dict[str, Any]:
    def common(option: str, ours: Sequence[bytes]) -> list[str] | tuple[()]:
        names = config.get(option)
        return [sys.intern(name) for name in names.split(",") if name.encode() in ours] if names else ()

    # OpenSSH prefers ChaCha20, for which asyncssh needs several times the CPU.
    ciphers = sorted(common("ciphers", get_encryption_algs()), key=lambda name: "-gcm@" not in name)
    return {
        "encryption_algs": ciphers if config.get("ciphers") else "^aes128-gcm@openssh.com",
        "kex_algs": common("kexalgorithms", get_kex_algs()),
        "mac_algs": common("macs", get_mac_algs()),
        "family": _FAMILIES.get(config.get("addressfamily") or "", socket.AF_UNSPEC),
        "local_addr": (address, 0) if (address := config.get("bindaddress")) else None,
    }


def _is_network_error(error: Exception) -> bool:
    if isinstance(error, asyncssh.ChannelOpenError):
        return error.code == asyncssh.OPEN_CONNECT_FAILED
    if isinstance(error, socket.gaierror):
        return error.errno in _UNKNOWN_NAME
    if isinstance(error, ConnectionError | TimeoutError | asyncssh.ConnectionLost):
        return True
    # asyncio gives no number if it tried several addresses, and each failed in its own way.
    return type(error) is OSError and error.errno in (None, *_NETWORK_ERRORS)


def _explained(error: Exception, who: str, client: _Client, trust: HostKeyVerifier, keys: LoginKeys) -> SlipwayError:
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
    if isinstance(error, asyncssh.PermissionDenied) or "too many authentication failures" in reason.lower():
        skipped = f"; these keys could not be used: {', '.join(dict.fromkeys(keys.skipped))}" if keys.skipped else ""
        refusal = LoginRefusedError(
            f"{who} refused the login{skipped}",
            "Check `ssh.user`, and the key in `ssh` or in your agent. For a password, set SSH_ASKPASS.",
        )
        refusal.host_key = client.host_key
        return refusal
    if not _is_network_error(error):
        subject = f"{file}: " if (file := getattr(error, "filename", None)) else ""
        return LocalError(
            f"this computer cannot log in to {who}: {subject}{reason}",
            "Check `ssh`, ~/.ssh/config and the files and programs that they name.",
        )
    if client.has_answered:
        return ConnectionLostError(
            f"{who} answers, but the login did not finish: {reason}",
            "Check your SSH agent and ~/.ssh/config, and run this again.",
        )
    if words := client.proxy and client.proxy.own_failure:
        return BastionError(f"the ProxyCommand for {who} failed: {words}", "Check that line of ~/.ssh/config.")
    return UnreachableError(
        f"cannot reach {who} over SSH: {reason}",
        "Check the address, the port and the bastion, and that the machine is on.",
    )


def _describe(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return "no answer in time" if isinstance(error, TimeoutError) else os.strerror(number) if number > 0 else str(error)
