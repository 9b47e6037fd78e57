"""Runs a `ProxyCommand` as OpenSSH does: in the user's shell, with its error output kept apart."""

import asyncio
import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile

from slipway.host.ssh_config import HostConfig

_NO_ANSWER = re.compile(r"connect failed|refused|no route to host|unreachable|timed out|timeout", re.IGNORECASE)


class Proxy:
    """One run of the command. It ends with the connection that it carries."""

    def __init__(self, config: HostConfig, command: str) -> None:
        self._passes_socket = config.is_on("proxyusefdpass")
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._words = ""
        self._socket, theirs = socket.socketpair()
        with theirs:
            shell = [os.environ.get("SHELL") or "/bin/sh", "-c", f"exec {config.expanded(command)}"]
            self._process = subprocess.Popen(shell, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=self._errors)

    async def socket(self) -> socket.socket:
        if not self._passes_socket:
            return self._socket
        with self._socket:
            _, passed, _, _ = await asyncio.to_thread(socket.recv_fds, self._socket, 1, 1)
        if not passed:
            raise ConnectionError("its ProxyCommand passed no connection")
        return socket.socket(fileno=passed[0])

    def close(self) -> None:
        if self._errors.closed:
            return
        self._process.send_signal(signal.SIGHUP)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.2)
        with self._errors:
            self._errors.seek(0)
            self._words = self._errors.read()[-500:].decode(errors="replace").strip()

    @property
    def own_failure(self) -> str | None:
        """After `close`, what the command said, unless that was only that the host does not answer."""
        # Lines that start with `ssh:` are about the jump host of an `ssh -W`.
        is_about_host = _NO_ANSWER.search(self._words) and not re.search("^ssh: ", self._words, re.MULTILINE)
        return None if is_about_host else self._words or None
