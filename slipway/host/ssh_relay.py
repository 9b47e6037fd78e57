"""Logins that only the `ssh` program can make: a `ControlMaster`, Kerberos, a smart card, or a password.

A server in this process, which listens on no port, hands each session and each forwarded connection to `ssh`. So the
rest of Slipway gets the same kind of connection as for any other host.
"""

import asyncio
import contextlib
import io
import os
import pathlib
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import termios
from collections.abc import Callable, Iterator
from typing import Any

import asyncssh

from slipway.host import ssh_config
from slipway.host.ssh_config import HostConfig
from slipway.host.ssh_login import LoginRefusedError

_ANSWER_SECONDS = 180  # a person may have to type a password
_FAILED = 255
_CHUNK = 1 << 16
_OPTIONS = (
    *("ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no", "PermitLocalCommand=no", "RemoteCommand=none"),
    *("EscapeChar=none", "LogLevel=ERROR", "ServerAliveInterval=10", "ServerAliveCountMax=6", "UpdateHostKeys=no"),
    *("StrictHostKeyChecking=yes", "GlobalKnownHostsFile=/dev/null", "NumberOfPasswordPrompts=1"),
)
# Pulumi ends a plugin by killing it. So another process closes the master, when the pipe from this one closes.
_CLOSE_MASTER = 'read -r _; "$@"; rm -rf "$0"'
_PASS_SOCKET = (
    "import socket, sys; it = socket.socket(socket.AF_UNIX); it.connect(sys.argv[1]);"
    " socket.send_fds(socket.socket(fileno=1), [b'0'], [it.fileno()])"
)


def has_more_means(config: HostConfig) -> bool:
    """Whether `ssh` may get in where our keys did not. Otherwise it would only add a failed login."""
    master = config.get("controlpath")
    return bool(shutil.which("ssh")) and bool(
        (master and pathlib.Path(master).exists())
        or (os.environ.get("SSH_ASKPASS") and not config.is_on("batchmode"))
        or config.get("pkcs11provider")
        or config.is_on("hostbasedauthentication")
        or (config.is_on("gssapiauthentication") and _has_kerberos_ticket())
    )


def _has_kerberos_ticket() -> bool:
    return bool(shutil.which("klist")) and not subprocess.run(["klist", "-s"], capture_output=True).returncode


async def log_in(
    config: HostConfig, host_key: str, *, tunnel: asyncssh.SSHClientConnection | None, who: str
) -> asyncssh.SSHClientConnection:
    """`host_key` is the one that Slipway has accepted, and `ssh` takes no other."""
    relay = _Relay(config)
    try:
        await relay.start(host_key, tunnel, who)
    except BaseException:
        relay.connection_lost(None)
        raise
    ours, theirs = socket.socketpair()
    options: dict[str, Any] = {"config": None, "gss_host": None, "encryption_algs": ["aes128-gcm@openssh.com"]}
    key = asyncssh.generate_private_key("ssh-ed25519")
    _, connection = await asyncio.gather(
        asyncssh.run_server(
            theirs,
            server_factory=lambda: relay,
            server_host_keys=[key],
            process_factory=relay.session,
            encoding=None,
            **options,
        ),
        asyncssh.connect(
            "ssh",
            sock=ours,
            known_hosts=([key.convert_to_public()], [], []),
            username=config.user,
            client_keys=None,
            request_pty=False,
            **options,
        ),
    )
    return connection


class _Relay(asyncssh.SSHServer):
    """Runs every `ssh` through one master connection: the user's if it is open, else one of its own."""

    def __init__(self, config: HostConfig) -> None:
        self._config = config
        self._cleanup = contextlib.ExitStack()
        self._options = [*_OPTIONS]
        self._master = config.get("controlpath") or ""

    def _command(self, *flags: str, command: str | None = None) -> list[str]:
        given = {"-F": ssh_config.own_file(), "-l": self._config.user, "-p": self._config.port}
        words = [f"{flag}{value}" for flag, value in given.items() if value]
        words += [f"-S{self._master.replace('%', '%%')}", *(f"-o{option}" for option in self._options), *flags]
        return ["ssh", *words, "--", self._config.alias, *([command] if command else [])]

    async def _spawn(self, *flags: str, command: str | None = None, **streams: Any) -> asyncio.subprocess.Process:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | streams
        # Pulumi's plugins run in the background, where reading from the terminal would stop them.
        return await asyncio.create_subprocess_exec(
            *self._command(*flags, command=command),
            **streams,
            env={"SSH_ASKPASS_REQUIRE": "force" if os.environ.get("SSH_ASKPASS") else "never", **os.environ},
            start_new_session=True,
        )

    async def _is_open(self) -> bool:
        return bool(self._master) and not await (await self._spawn("-Ocheck")).wait()

    async def start(self, host_key: str, tunnel: asyncssh.SSHClientConnection | None, who: str) -> None:
        if not await self._is_open():
            await self._open_master(host_key, tunnel, who)
        # Without its master, `ssh` would otherwise log in again by itself.
        self._options = ["ControlMaster=no", "ProxyCommand=false", *_OPTIONS]

    def _prepare_master(self, host_key: str) -> pathlib.Path:
        """Returns a private folder for its sockets. The master and the folder end with this relay or this process."""
        folder = pathlib.Path(tempfile.mkdtemp(prefix="slipway-"))
        self._master = str(folder / "master")
        closer = subprocess.Popen(
            ["sh", "-c", _CLOSE_MASTER, str(folder), *self._command("-Oexit")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._cleanup.callback(closer.communicate)
        (folder / "known_hosts").write_text(f"* {host_key}\n")
        self._options.append(f'UserKnownHostsFile="{folder}/known_hosts"')
        return folder

    async def _open_master(self, host_key: str, tunnel: asyncssh.SSHClientConnection | None, who: str) -> None:
        folder = self._prepare_master(host_key)
        if tunnel:
            path = str(folder / "tunnel")
            listener = await tunnel.forward_local_path_to_port(path, self._config.hostname, self._config.port)
            self._cleanup.callback(listener.close)
            proxy = shlex.join([sys.executable, "-c", _PASS_SOCKET, path]).replace("%", "%%")
            self._options += [f"ProxyCommand={proxy}", "ProxyUseFdpass=yes"]
        with tempfile.TemporaryFile() as errors:
            process = await self._spawn("-MfN", "-oControlPersist=yes", stderr=errors)
            with contextlib.suppress(TimeoutError), _ending(process):
                await asyncio.wait_for(process.wait(), _ANSWER_SECONDS)
            errors.seek(0)
            if process.returncode != 0:
                words = errors.read()[-300:].decode(errors="replace").strip() or "no answer in time"
                raise LoginRefusedError(
                    f"{who} refused the login, also by the `ssh` program: {words}",
                    f"Check that `ssh {self._config.alias}` works.",
                )

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._connection = conn

    def connection_lost(self, exc: Exception | None) -> None:
        self._cleanup.close()

    def begin_auth(self, username: str) -> bool:
        return False

    async def session(self, session: asyncssh.SSHServerProcess[bytes]) -> None:
        pipes: dict[str, Any] = {"command": session.command, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with contextlib.ExitStack() as stack:
            if session.term_type:
                # `ssh` takes the size of the window from its standard input.
                outer, inner = (stack.enter_context(io.FileIO(each, "w")) for each in os.openpty())
                termios.tcsetwinsize(inner, session.term_size[1::-1])
                process = await self._spawn("-tt", stdin=inner, **pipes)
                feeding = _type(session, outer, process)
            else:
                process = await self._spawn("-T", stdin=subprocess.PIPE, **pipes)
                feeding = _copy(session.stdin, process.stdin, then=_closer(process))
            stack.enter_context(_ending(process))
            stack.callback(asyncio.ensure_future(feeding).cancel)
            await asyncio.gather(_copy(process.stdout, session.stdout), _copy(process.stderr, session.stderr))
            status = await process.wait() if not session.is_closing() else 0
        if status < 0 or (status == _FAILED and not await self._is_open()):
            self._connection.abort()
        else:
            session.exit(status)

    def connection_requested(self, dest_host: str, dest_port: int, orig_host: str, orig_port: int) -> Any:
        async def forward(reader: asyncssh.SSHReader[bytes], writer: asyncssh.SSHWriter[bytes]) -> None:
            process = await self._spawn(f"-W[{dest_host}]:{dest_port}", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            with _ending(process), contextlib.closing(writer):
                await asyncio.gather(
                    _copy(reader, process.stdin, then=_closer(process)), _copy(process.stdout, writer, writer.close)
                )

        return forward


def _closer(process: asyncio.subprocess.Process) -> Callable[[], None]:
    assert process.stdin
    return process.stdin.close


@contextlib.contextmanager
def _ending(process: asyncio.subprocess.Process) -> Iterator[None]:
    try:
        yield
    finally:
        if process.returncode is None:
            process.terminate()


async def _copy(source: Any, target: Any, then: Callable[[], None] = lambda: None) -> None:
    with contextlib.suppress(OSError, asyncssh.Error):
        while chunk := await source.read(_CHUNK):
            target.write(chunk)
            await target.drain()
    then()


async def _type(session: asyncssh.SSHServerProcess[bytes], terminal: Any, process: asyncio.subprocess.Process) -> None:
    while not session.stdin.at_eof():
        try:
            await asyncio.to_thread(terminal.write, await session.stdin.read(_CHUNK))
        except asyncssh.TerminalSizeChanged as size:
            termios.tcsetwinsize(terminal, (size.height, size.width))
            process.send_signal(signal.SIGWINCH)
