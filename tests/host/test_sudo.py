"""The sudo password, through a real SSH connection and shell. A fake `sudo` reads ahead, as sudo-rs does."""

import asyncio
import contextlib
import os
import subprocess

import asyncssh
import pytest

from slipway.contract.kubeadm import Access
from slipway.errors import SlipwayError
from slipway.host import shell
from slipway.host.redact import Redactor
from slipway.host.remote import Remote
from slipway.host.ssh import Connections
from slipway.settings.ssh import Ssh
from tests.support import openssh

pytestmark = pytest.mark.host

PASSWORD = """ a\\n 'b' "$c" %s """
SUDO = """\
#!/bin/bash
shift 4
[[ -e passwordless ]] && exec "$@"
for _ in 1 2 3; do
  IFS= read -r word || break
  [[ $word == "$(cat password)" ]] && cat >/dev/null && exec env -i "PATH=$PATH" "$@"
  echo >>failures
done
echo 'sudo: incorrect password' >&2
exit 1
"""


@pytest.fixture
def on_host(tmp_path, monkeypatch):
    """Runs `work(remote)` three times at once, and gives the results or failures, and the host's command lines."""
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "password").write_text(PASSWORD)
    for name, text in {"sudo": SUDO, "id": "#!/bin/sh\n[ -e root ] && echo 0 || echo 1000\n"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    commands, key = [], asyncssh.generate_private_key("ssh-ed25519")

    async def serve(process):
        commands.append(process.command)
        options = {"cwd": tmp_path, "env": {"PATH": f"{tmp_path}:{os.environ['PATH']}"}, "capture_output": True}
        text = await process.stdin.read()
        done = await asyncio.to_thread(subprocess.run, process.command, shell=True, input=text, **options)
        process.stdout.write(done.stdout)
        process.stderr.write(done.stderr)
        process.exit(done.returncode)

    async def main(work, password):
        ssh = Ssh.model_validate({"privateKey": key.export_private_key().decode(), "sudoPassword": password})
        with contextlib.closing(Connections(ssh)) as connections:
            access = Access(login={"address": "127.0.0.1", "port": site.ports["host"]})
            remote = Remote("host", access, connections, Redactor())
            return await asyncio.gather(*(work(remote) for _ in range(3)), return_exceptions=True), commands

    with contextlib.closing(openssh.Site()) as site:
        site.authorized[key.public_data] = "key"
        site.serve("host", run=serve)
        yield lambda work, password: asyncio.run(main(work, password))


@pytest.mark.parametrize("state", ["asks", "passwordless", "root"])
def test_the_password_reaches_only_sudo(on_host, tmp_path, state):
    (tmp_path / state).touch()
    (tmp_path / "source").write_bytes(content := b"\n\nfirst\0\xff\n")

    async def work(remote):
        await remote.upload(tmp_path / "source", str(tmp_path / "copy"))
        await remote.stream("clock", (chunks := []).append)
        return await remote.run("clock"), b"".join(chunks).decode()

    results, commands = on_host(work, f"{PASSWORD}\n")
    assert all(text.strip().replace(".", "").isdecimal() for result in results for text in result), results
    assert (tmp_path / "copy").read_bytes() == content
    assert not (tmp_path / "failures").exists()
    assert not any("$c" in command for command in commands)


def test_a_wrong_password_is_tried_once(on_host, tmp_path):
    results, _ = on_host(lambda remote: remote.run("clock"), "wrong")
    assert all(isinstance(each, SlipwayError) and "`ssh.sudoPassword`" in each.remedy for each in results)
    assert (tmp_path / "failures").read_text() == "\n"


@pytest.mark.parametrize("password", ["", "two\nlines"])
def test_a_password_is_one_line(password):
    with pytest.raises(ValueError, match="one line that is not empty"):
        Ssh.model_validate({"sudoPassword": password})


def test_the_login_shell_fills_in_a_commands_variables(on_host, tmp_path):
    command = shell.as_root('echo "$SSH_CONNECTION"', with_password=True)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SSH_CONNECTION": "a b"}
    printed = subprocess.check_output(
        command, shell=True, cwd=tmp_path, env=environment, input=f"{PASSWORD}\n".encode()
    )
    assert printed == b"a b\n"
