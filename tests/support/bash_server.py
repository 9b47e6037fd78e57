"""A pytest plugin with an SSH server on loopback whose commands run in a real shell, as this user."""

import asyncio
import contextlib
import re
import subprocess

import asyncssh
import pytest

from slipway.contract.kubeadm import Access
from slipway.host import shell
from slipway.host.redact import Redactor
from slipway.host.remote import Remote
from slipway.host.ssh import Connections
from slipway.settings.ssh import Ssh


@pytest.fixture
def bash_scripts(tmp_path, monkeypatch):
    """A dict of scripts by name. Each runs after lib/base.sh, in `tmp_path`, where its folders are too."""
    scripts = {}
    base, sequence = (
        re.sub("/run/slipway|/var/log|/var/lib", str(tmp_path), shell.path_of(name).read_text())
        for name in ("lib/base.sh", "sequence.sh")
    )

    def source(name):
        return sequence if name == "sequence.sh" else f"{base}cd {tmp_path}\n{scripts.get(name[:-3], '')}"

    monkeypatch.setattr(shell, "_source", source)
    return scripts


class _Server(asyncssh.SSHServer):
    def __init__(self, owner):
        self.owner = owner

    def session_requested(self):
        owner = self.owner
        owner.refusals -= 1
        if owner.refusals >= 0 or owner.open_sessions >= owner.max_sessions:
            return False
        owner.open_sessions += 1
        return asyncssh.SSHServerProcess(owner.handle, None, 3, False)


class BashServer:
    """Like sshd, it refuses sessions above `max_sessions`, and closes a command's pipes when its session closes."""

    def __init__(self):
        self.max_sessions, self.open_sessions, self.idle, self.inputs = 10, 0, set(), []
        self.refusals = 0
        """How many of the next sessions it refuses in any case."""
        self._key, self._handlers = asyncssh.generate_private_key("ssh-ed25519"), []

    async def handle(self, process):
        self._handlers.append(asyncio.current_task())
        self.idle.add(process)
        text = b""
        with contextlib.suppress(asyncssh.Error, OSError):
            text = await process.stdin.read()
        self.idle.discard(process)
        status = await self._execute(process, text) if text else 0
        self.open_sessions -= 1
        process.exit(status)

    async def _execute(self, process, text):
        self.inputs.append(text)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        child = await asyncio.create_subprocess_shell(process.command, **pipes)
        child.stdin.write(text)
        child.stdin.close()

        async def copy(source, target):
            with contextlib.suppress(BrokenPipeError):
                while chunk := await source.read(4096):
                    target.write(chunk)

        def close_pipes(_):
            for number in (1, 2):
                child._transport.get_pipe_transport(number).close()

        (closed := asyncio.create_task(process.wait_closed())).add_done_callback(close_pipes)
        await asyncio.gather(copy(child.stdout, process.stdout), copy(child.stderr, process.stderr))
        status = await child.wait()
        closed.remove_done_callback(close_pipes)
        return status

    def run(self, work):
        """Returns the result of `work(remote)`, once every command has ended."""
        self._handlers = []
        return asyncio.run(self._serve(work))

    async def _serve(self, work):
        trusted = asyncssh.import_authorized_keys(self._key.export_public_key().decode())
        options = {"server_host_keys": [self._key], "authorized_client_keys": trusted, "encoding": None}
        async with await asyncssh.create_server(lambda: _Server(self), "127.0.0.1", 0, **options) as server:
            connections = Connections(Ssh(user="root", private_key=self._key.export_private_key().decode()))
            access = Access.model_validate({"login": {"address": "127.0.0.1", "port": server.get_port()}})
            try:
                return await work(Remote("host", access, connections, Redactor()))
            finally:
                connections.close()
                await asyncio.gather(*self._handlers)


@pytest.fixture
def bash_server(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.setattr(shell, "_IS_ROOT", "true")
    return BashServer()
