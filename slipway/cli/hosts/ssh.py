"""`slipway ssh`. It uses the provider's own SSH client, so that no key has to be written to a file."""

import asyncio
import contextlib
import os
import shlex
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from typing import Annotated, TextIO

import asyncssh
import typer

from slipway.cli.deployed import Deployed, StackOption
from slipway.cli.hosts import output, selection
from slipway.cli.hosts.execute import command_line
from slipway.cli.hosts.selection import NodeArgument
from slipway.errors import ConnectionLostError
from slipway.host import shell
from slipway.host.remote import Remote

_CHUNK = 1 << 16


async def _start(
    remote: Remote, command: str | None, *, as_root: bool, is_terminal: bool
) -> asyncssh.SSHClientProcess[bytes]:
    if as_root:
        script = f"{shell.path_of('lib/terminal.sh').read_text()}\ncd\n{command or 'exec bash'}"
        if not is_terminal:
            return await remote.start(shlex.join(["bash", "-c", script]))
        # A terminal would show a password that is sent to it, so sudo asks for it.
        command = shlex.join(["sh", "-c", '[ "$(id -u)" = 0 ] || set -- sudo; exec "$@" bash -c "$0"', script])
    return await (await remote.connect()).connection.create_process(
        command,
        encoding=None,
        request_pty="force" if is_terminal else False,
        term_type=os.environ.get("TERM", "xterm"),
        term_size=tuple(os.get_terminal_size()) if is_terminal else None,
    )


def _send_input(process: asyncssh.SSHClientProcess[bytes], loop: asyncio.AbstractEventLoop) -> None:
    """Runs in a thread, because standard input may be a file, which an event loop cannot watch."""

    async def send(chunk: bytes) -> None:
        if chunk:
            process.stdin.write(chunk)
            await process.stdin.drain()
        else:
            process.stdin.write_eof()

    with contextlib.suppress(Exception):  # the command may end before it has read everything
        chunk = b"first"
        while chunk:
            chunk = os.read(sys.stdin.fileno(), _CHUNK)
            asyncio.run_coroutine_threadsafe(send(chunk), loop).result()


async def _show(source: asyncssh.SSHReader[bytes], stream: TextIO) -> None:
    while chunk := await source.read(_CHUNK):
        output.write(chunk, stream)


@contextlib.contextmanager
def _raw_terminal(process: asyncssh.SSHClientProcess[bytes]) -> Iterator[None]:
    """Passes every key, also Ctrl-C, and each change of the window's size to the host."""
    loop, earlier = asyncio.get_running_loop(), termios.tcgetattr(sys.stdin)
    loop.add_signal_handler(signal.SIGWINCH, lambda: process.change_terminal_size(*os.get_terminal_size()))
    tty.setraw(sys.stdin, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, earlier)
        loop.remove_signal_handler(signal.SIGWINCH)


async def _session(remote: Remote, command: str | None, *, as_root: bool) -> int:
    """Connects this terminal to a command or the login shell, and returns its exit status."""
    is_terminal, status = sys.stdin.isatty() and sys.stdout.isatty(), None
    with contextlib.suppress(asyncssh.Error, ConnectionError):
        process = await _start(remote, command, as_root=as_root, is_terminal=is_terminal)
        with _raw_terminal(process) if is_terminal else contextlib.nullcontext():
            # What hands sudo its password ends only with its input, which a keyboard would never close.
            if as_root and not is_terminal and sys.stdin.isatty() and (await remote.connect()).login.sudo_password:
                process.stdin.write_eof()
            else:
                threading.Thread(target=_send_input, args=(process, asyncio.get_running_loop()), daemon=True).start()
            await asyncio.gather(_show(process.stdout, sys.stdout), _show(process.stderr, sys.stderr))
            status = (await process.wait()).returncode
    if status is None:
        raise ConnectionLostError("the SSH connection was lost", host=remote.label)
    return status if status >= 0 else 128 - status


def ssh(
    node: NodeArgument,
    command: Annotated[
        list[str] | None, typer.Argument(help="After `--`: a program and its arguments, or one quoted line for bash.")
    ] = None,
    stack: StackOption = None,
    no_sudo: Annotated[bool, typer.Option("--no-sudo", help="Stay the user who logs in.")] = False,
) -> None:
    """Open a root shell on a node, or run one command there, with the stack's keys and bastion."""
    deployed = Deployed.load(stack)
    target, line = selection.named(deployed, node), command_line(command) if command else None
    status = deployed.run(lambda op: _session(op.remote(node, target.access), line, as_root=not no_sudo))
    raise typer.Exit(status)
