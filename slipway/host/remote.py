"""Runs Slipway's scripts as root on one host."""

from __future__ import annotations

import asyncio
import contextlib
import pathlib
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from slipway.contract.kubeadm import Access
from slipway.errors import ConnectionLostError, SlipwayError
from slipway.host import failure_causes, shell, timeouts, wait_status
from slipway.host.redact import Redactor
from slipway.host.sequence import Call, ScriptSequence

# asyncssh is slow to import, and most previews connect to nothing.
if TYPE_CHECKING:
    import asyncssh

    from slipway.host.ssh import Connections, SshConnection

# Marks the end of whatever a login shell prints, and shows that sudo succeeded.
BEGIN = "slipway-output-begins\n"
LOG = "/var/log/slipway.log"
_ERROR_LINE = re.compile(r"error|fail|fatal|cannot|can't|unable|denied|no space|^E: |^curl: ", re.IGNORECASE)
_NOISE = re.compile(r"^\s*(\[WARNING|W\d{4} |I\d{4} )|--v=5|--ignore-preflight-errors|evicting pod [^\"]*$")
_TIMED_OUT = 124
_FIX_AND_RETRY = f"See {LOG} on the host, fix the cause, and run `pulumi up` again."


def _text(stream: Any) -> str:
    return str(stream or b"", errors="replace")


def _bash() -> str:
    return f'bash -s -- {BEGIN.strip()} "$SSH_CONNECTION" {timeouts.stretched(100)}'


def _as_root_on_cue(link: SshConnection, command: str) -> str:
    return shell.as_root(command, with_password=bool(link.login.sudo_password), on_cue=True)


def _keep_spares(link: SshConnection) -> None:
    # Through the relay, each would be an `ssh` program, on a connection whose sessions the user's own may have taken.
    # With many hosts, they would only take memory and time from the others.
    if not (link.is_relayed or link.is_one_of_many):
        link.spares.keep(_as_root_on_cue(link, _bash()))


async def _try_sudo(link: SshConnection, preface: bytes) -> asyncssh.SSHCompletedProcess:
    process = await link.spares.start(shell.as_root("true", with_password=True))
    process.stdin.write(preface)
    process.stdin.write_eof()
    return await process.wait()


class ScriptError(SlipwayError):
    """A script on a host failed."""

    error_lines: Sequence[str] = ()
    """All of the script's error lines. `cause` holds only the last few."""


@dataclass
class Remote:
    """One host on which scripts can be run."""

    name: str
    access: Access
    connections: Connections
    redactor: Redactor
    show_wait: wait_status.Show | None = None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.access.login.address})"

    def error(self, cause: str, remedy: str = "") -> SlipwayError:
        return SlipwayError(cause, remedy, host=self.label)

    async def connect(self, wait: float = 0, *, booting: bool = False) -> SshConnection:
        try:
            return await self.connections.link(self.access, wait, booting=booting)
        except SlipwayError as error:
            error.host = self.label
            raise

    async def expect_scripts(self, wait: float = 0, *, booting: bool = False) -> SshConnection:
        """Connects as `connect` does, and starts the sessions for the first scripts at once."""
        _keep_spares(link := await self.connect(wait, booting=booting))
        return link

    def log_in_early(self) -> None:
        """Does `expect_scripts` in the background. A failure is left to whoever needs the host."""

        async def attempt() -> None:
            with contextlib.suppress(SlipwayError):
                await self.expect_scripts()

        self.connections.early_logins.append(asyncio.create_task(attempt()))

    async def run(self, script: str, /, *, limit: float = 900, **values: shell.Value) -> str:
        """Runs a script and returns its standard output. `limit` is a last resort: scripts bound their own waits."""
        return await self.run_in_turn([Call(script, values, limit)])

    async def run_in_turn(self, calls: Sequence[Call], ended: Callable[[str], Awaitable[None]] | None = None) -> str:
        """Sends scripts together, and runs each once the one before it has succeeded. Returns the last one's output.

        `ended` gets that of each other script as it ends. They share the host's lock, so none may wait for its release.
        """

        async def pass_on(output: bytes) -> None:
            if ended:
                await ended(_text(output).partition(BEGIN)[2])

        with ScriptSequence(self.name, calls, pass_on) as scripts:
            result = await self._execute(_bash(), calls[0].patience, source=scripts)
        _, began, output = _text(result.stdout).partition(BEGIN)
        if not began and scripts.current is calls[0]:
            raise self._not_root(result)
        if (allowed := scripts.current.allowed) and result.returncode == _TIMED_OUT:
            raise ScriptError(
                f"its downloads did not finish in {allowed} s, and were stopped: a mirror stalls, or is too slow",
                "Check the mirrors and cluster.proxy. On a slow link, raise SLIPWAY_TIMEOUT_SCALE.",
                host=self.label,
            )
        if result.returncode and shell.changes_host(scripts.current.script):
            raise await self._with_disk(self._failure(result))
        if result.returncode or scripts.has_more or not began:
            raise self._failure(result)
        return output

    async def upload(self, source: pathlib.Path, path: str) -> None:
        command = shlex.join(["sh", "-c", 'umask 077 && exec cat >"$0"', path])
        if (result := await self._execute(command, timeouts.stretched(3600), source=source)).returncode:
            raise await self._with_disk(self._failure(result))

    async def download(self, script: str, target: pathlib.Path, /, **values: shell.Value) -> None:
        """Writes the script's standard output, which may be large, to `target`."""
        with target.open("wb") as file:
            try:
                await self.stream(script, file.write, **values)
            except ScriptError as error:
                raise await self._with_disk(error) from None

    async def stream(self, script: str, write: Callable[[bytes], object], /, **values: shell.Value) -> None:
        """Passes the script's standard output to `write` as it arrives. There is no time limit."""
        import asyncssh

        link, text = await self.connect(), shell.compose(script, values).encode()
        try:
            async with link.sessions, await self._start(link, _bash(), text) as process:
                try:
                    await process.stdout.readuntil(BEGIN.encode())
                except asyncio.IncompleteReadError:
                    if (result := await process.wait()).returncode is not None:
                        raise self._not_root(result) from None
                while chunk := await process.stdout.read(1 << 20):
                    write(chunk)
                result = await process.wait()
        except (asyncssh.Error, ConnectionError):
            result = None
        if result is None or result.returncode is None:
            raise ConnectionLostError("the SSH connection was lost", "Run this again.", host=self.label)
        self._check(result)

    async def start(self, command: str) -> asyncssh.SSHClientProcess[bytes]:
        """Starts a command as root, and leaves its input and output to the caller."""
        return await self._start(await self.connect(), command, None)

    async def _start(
        self, link: SshConnection, command: str, source: bytes | pathlib.Path | None
    ) -> asyncssh.SSHClientProcess[bytes]:
        """Starts a command as root, with `source` as its standard input."""
        password = link.login.sudo_password
        preface = shell.password_lines(password.get_secret_value()).encode() if password else b""
        if password:
            if not link.sudo_check:
                link.sudo_check = asyncio.ensure_future(_try_sudo(link, preface))
            if (result := await asyncio.shield(link.sudo_check)).returncode:
                raise self._not_root(result)
        if isinstance(source, bytes):
            process = await link.spares.start(_as_root_on_cue(link, command))
            process.stdin.write(b"\n" + preface + source)
            process.stdin.write_eof()
            return process
        process = await link.spares.start(shell.as_root(command, with_password=bool(password)))
        process.stdin.write(preface)
        if source:
            await process.redirect_stdin(source)
        return process

    async def _execute(
        self, command: str, limit: float, *, source: ScriptSequence | pathlib.Path
    ) -> asyncssh.SSHCompletedProcess:
        import asyncssh

        def began(call: Call) -> None:
            nonlocal limit
            limit = call.patience
            timer.reschedule(asyncio.get_running_loop().time() + limit)

        link, scripts = await self.connect(), source if isinstance(source, ScriptSequence) else None
        wait = wait_status.WaitReporter(self.show_wait, scripts.keep_pace if scripts else None)
        if link.has_run_a_script:  # a refresh or a status runs only one on most hosts
            _keep_spares(link)
        link.has_run_a_script = True
        try:
            async with link.sessions, asyncio.timeout(limit) as timer:
                process = await self._start(
                    link, command, source.text if isinstance(source, ScriptSequence) else source
                )
                reading = scripts.follow(process.stdout.read, began) if scripts else process.stdout.read()
                errors = asyncio.ensure_future(wait.follow(process.stderr.read))
                try:
                    stdout, stderr = await asyncio.gather(reading, errors)
                except BaseException:
                    errors.cancel()
                    if scripts and scripts.has_more:  # the one that runs goes on to its end, and no other begins
                        process.close()
                    raise
                result = await process.wait()
                result.stdout, result.stderr = stdout, scripts.own_messages(stderr) if scripts else stderr
        except TimeoutError:
            raise self.error(
                f"no result after {limit:.0f} s{wait.reason and f': it still waits {wait.reason}'}",
                f"See `slipway logs {self.name}`, then run it again. For a slow host, raise SLIPWAY_TIMEOUT_SCALE.",
            ) from None
        except (OSError, asyncssh.Error):
            result = None
        if result is None or result.returncode is None:
            link.connection.close()
            raise ConnectionLostError("the SSH connection was lost", "Run `pulumi up` again.", host=self.label)
        if result.returncode == _TIMED_OUT and wait.reason:
            remedy = "Run this again once that is over, or raise SLIPWAY_TIMEOUT_SCALE."
            raise ScriptError(f"its time ran out while it waited {wait.reason}", remedy, host=self.label)
        await wait.change("")
        return result

    def _not_root(self, result: asyncssh.SSHCompletedProcess) -> SlipwayError:
        message = self.redactor(_text(result.stderr or result.stdout)).strip()[-200:]
        return self.error(
            f"cannot run bash as root: {message or 'no reason given'}",
            "Log in as root, store the right password in the secret `ssh.sudoPassword`, or allow passwordless sudo.",
        )

    def _with_log_commands(self, remedy: str) -> str:
        """Scripts do not know their node's name, so they name a log by its place on the host."""
        remedy = re.sub(r"`journalctl -u (\S+)` there", lambda unit: f"`slipway logs {self.name} {unit[1]}`", remedy)
        return remedy.replace(f"{LOG} on the host", f"`slipway logs {self.name}`")

    def _check(self, result: asyncssh.SSHCompletedProcess) -> None:
        if result.returncode:
            raise self._failure(result)

    async def _with_disk(self, error: ScriptError) -> ScriptError:
        space = ""
        with contextlib.suppress(SlipwayError):
            space = await self.run("disk-space", limit=30)
        if diagnosis := failure_causes.of_disk(error.error_lines, space):
            error.cause, error.remedy = f"{diagnosis[0]}\n{error.cause}", diagnosis[1]
        return error

    def _failure(self, result: asyncssh.SSHCompletedProcess) -> ScriptError:
        # Redact first: a secret that was cut short would no longer be recognised.
        lines = self.redactor(_text(result.stderr)).splitlines()
        remedies = [line.removeprefix("next: ") for line in lines if line.startswith("next: ")]
        lines = [
            line.strip() for line in lines if line.strip() and not (line.startswith("next: ") or _NOISE.search(line))
        ]
        error_lines = list(dict.fromkeys(filter(_ERROR_LINE.search, lines))) or lines
        error = ScriptError(
            "\n".join(line.removeprefix("error: ")[:400] for line in error_lines[-3:])
            or f"exit status {result.returncode}",
            self._with_log_commands(remedies[-1] if remedies else _FIX_AND_RETRY),
            host=self.label,
        )
        error.error_lines = error_lines
        if diagnosis := failure_causes.of_repository(lines):
            error.cause, error.remedy = diagnosis
        return error
