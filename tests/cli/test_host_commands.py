"""`slipway ssh`, `exec`, `logs` and `support`, against SSH servers on loopback that run a real bash in a folder."""

import asyncio
import base64
import json
import os
import pty
import subprocess
import sys
import tarfile
import termios

import asyncssh
import pytest
from typer.testing import CliRunner

from slipway.cli import deployed
from slipway.cli.hosts import support
from slipway.cli.main import app
from slipway.contract import tokens
from tests.provider.cases import node_spec
from tests.support import bash_host
from tests.support.project import ROOT

PROVIDER = "urn:pulumi:test::slipway::pulumi:providers:slipway::cluster"
NODES = {
    "cp-1": {"role": "control-plane"},
    "w-1": {"pool": "gpu", "labels": {"rack": "a"}},
    "w-2": {"pool": "gpu", "labels": {"rack": "b"}},
    "w-3": {"labels": {"rack": "a"}, "inMaintenance": True},
}


def secret(value):
    return {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "plaintext": json.dumps(value)}


def encrypted(value):
    if isinstance(value, dict):
        return {"ciphertext": "v1:abc"} if "plaintext" in value else {key: encrypted(it) for key, it in value.items()}
    return list(map(encrypted, value)) if isinstance(value, list) else value


class Stack:
    """A stack's state, whose hosts lie behind a bastion."""

    def __init__(self, world, folder):
        self.world, self.hosts = world, {}
        bastion = {"address": "127.0.0.1", "port": world["bastion"].port}
        ssh = {"user": "ops", "privateKey": secret(world.private_key), "bastion": bastion}
        self.resources = [{"urn": PROVIDER, "type": "pulumi:providers:slipway", "inputs": {"ssh": ssh}}]
        for name, settings in NODES.items():
            self.hosts[name] = machine = bash_host.Host(folder / name)
            machine.program("sudo", 'if [[ $1 == -n ]]; then shift; else shift 4; fi; exec "$@"')
            machine.program("journalctl", "cat journal 2>/dev/null || true")
            world[name].handle = lambda process, machine=machine: self._run(machine, process)
            world.power_off(name)
            world.power_on(name)
            node = node_spec(name=name, **settings).model_dump(exclude_defaults=True)
            node["login"] = {"address": "127.0.0.1", "port": world[name].port}
            keys = {"host": world[name].key.export_public_key().decode().strip()}
            common = {"provider": f"{PROVIDER}::id", "inputs": node, "outputs": {"hostKeys": keys}}
            self.resources += [{"urn": name, "type": kind, **common} for kind in (tokens.HOST, tokens.NODE)]

    async def _run(self, machine, process):
        if process.term_type:
            process.stdout.write(b"ready\n")
            process.stdout.write(b"%s got %s" % (process.term_type.encode(), await process.stdin.readuntil(b"\x03")))
            return process.exit(0)
        sent = (await process.stdin.read()).decode()
        script = bash_host._MOVED.sub(lambda found: f"{machine.root}{found[0]}", sent).encode()
        env = {"PATH": f"{machine / 'opt/slipway/bin'}:/usr/bin:/bin", "HOME": str(machine.root)}
        options = {"input": script, "env": env, "capture_output": True}
        done = await asyncio.to_thread(subprocess.run, ["sh", "-c", process.command], **options)
        process.stdout.write(done.stdout)
        process.stderr.write(done.stderr)
        return process.exit(done.returncode)

    def export(self, stack, *arguments):
        return {
            "deployment": {"resources": self.resources if "--show-secrets" in arguments else encrypted(self.resources)}
        }

    def start(self, folder, *arguments, **options):
        """Runs the command as a program, with a fake `pulumi` that prints this state."""
        (folder / "state.json").write_text(json.dumps(self.export(None, "--show-secrets")))
        (folder / "pulumi").write_text(f"#!/bin/sh\ncat {folder}/state.json\n")
        (folder / "pulumi").chmod(0o755)
        env = {"PATH": f"{folder}:/usr/bin:/bin", "HOME": str(folder), "TERM": "vt100"}
        command = [sys.executable, "-c", "from slipway.cli.main import main; main()", *arguments]
        return subprocess.Popen(command, env=env, cwd=ROOT, **options)


@pytest.fixture
def stack(world, tmp_path, monkeypatch):
    made = Stack(world, tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    for module in (deployed, support):
        monkeypatch.setattr(module, "pulumi_json", made.export)
    return made


def slipway(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--all"], ["cp-1", "w-1", "w-2"]),
        (["--role", "control-plane"], ["cp-1"]),
        (["--pool", "gpu", "-l", "rack=a"], ["w-1"]),
        (["-l", "rack", "-n", "w-2,w-3,cp-1"], ["w-2", "w-3"]),
    ],
)
def test_exec_chooses_nodes_and_passes_arguments_as_they_are(stack, options, names):
    result = slipway("exec", *options, "--", "printf", "%s\\n%s", "it's $(id)", "no line end")
    lines = sorted(" ".join(line.split()) for line in result.stdout.splitlines())
    assert lines == [f"{name} | {text}" for name in names for text in ("it's $(id)", "no line end")]
    assert result.exit_code == 0


def test_exec_runs_on_all_at_once_and_reports_each_failure(stack, tmp_path):
    stack.world.power_off("cp-1")
    meet = f"touch ~/here; until [ -e {tmp_path}/w-1/here -a -e {tmp_path}/w-2/here ]; do sleep 0.05; done"
    result = slipway("exec", "--all", f"timeout 20 sh -c '{meet}' && [[ $HOME == *w-1 ]] || exit 7")
    assert "error: cp-1: cannot reach ops@127.0.0.1" in result.stderr
    assert result.stderr.endswith("error: w-2: exit status 7\nIt failed on 2 of 3 nodes.\n")
    assert result.exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exec", "--pool", "gpus", "true"], "no pool gpus. Did you mean gpu?"),
        (["exec", "-l", "rack=c", "true"], "No node matches"),
        (["exec", "-l", "rack!=c", "true"], "--label does not take"),
        (["ssh", "db"], "no node db. It has cp-1, w-1, w-2 and w-3."),
        (["logs", "w-1", "etcd"], "this host has no log of etcd"),
    ],
)
def test_mistakes_are_named(stack, arguments, message):
    assert message in str(slipway(*arguments).exception)


def test_exec_runs_nowhere_unless_nodes_are_chosen(stack):
    assert slipway("exec", "touch ran").exit_code == 2


def test_a_host_with_another_key_gets_no_command(stack):
    stack.world["w-1"].key = asyncssh.generate_private_key("ssh-ed25519")
    stack.world.power_off("w-1")
    stack.world.power_on("w-1")
    assert "does not match the key recorded" in str(slipway("ssh", "w-1", "touch ran").exception)
    assert not (stack.hosts["w-1"] / "ran").exists()


def test_logs_reads_slipways_own_log_a_unit_and_a_static_pod_across_restarts(stack):
    host = stack.hosts["cp-1"]
    stack.resources[0]["inputs"]["more"] = secret("planted-secret")
    host.write("var/log/slipway.log", "one\ntwo planted-secret\n")
    host.write("journal", "started\n")
    for start, text in enumerate(["old\ncrashed\n", "new\n"]):
        os.utime(host.write(f"var/log/pods/kube-system_etcd-cp-1_uid/etcd/{start}.log", text), (start, start))
    assert slipway("logs", "cp-1").stdout == "one\ntwo [secret]\n"
    assert slipway("logs", "cp-1", "etcd", "-n", "2").stdout == "crashed\nnew\n"
    assert slipway("logs", "cp-1", "kubelet", "--follow").stdout == "started\n"
    assert host.calls("journalctl")[-1].endswith("--lines 200 --follow --unit=kubelet")


@pytest.mark.parametrize("password", [None, "for sudo"])
def test_ssh_passes_on_input_output_and_the_exit_status(stack, tmp_path, password):
    stack.resources[0]["inputs"]["ssh"]["sudoPassword"] = password
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    run = stack.start(tmp_path, "ssh", "w-1", "--", "tr a-z A-Z; echo oops >&2; exit 5", **pipes)
    assert (*run.communicate(b"hello", timeout=60), run.returncode) == (b"HELLO", b"oops\n", 5)


def test_ssh_with_a_sudo_password_does_not_wait_for_the_keyboard(stack, tmp_path):
    stack.resources[0]["inputs"]["ssh"]["sudoPassword"] = "for sudo"
    ours, theirs = pty.openpty()
    run = stack.start(tmp_path, "ssh", "w-1", "echo done", stdin=theirs, stdout=subprocess.PIPE)
    assert run.communicate(timeout=60)[0] == b"done\n"
    os.close(ours)
    os.close(theirs)


def test_ssh_hands_over_the_terminal_and_restores_it(stack, tmp_path):
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    with stack.start(tmp_path, "ssh", "w-1", stdin=theirs, stdout=theirs) as run, os.fdopen(ours, "r+b", 0) as terminal:
        assert terminal.readline() == b"ready\n"
        terminal.write(b"ls\x03")
        assert (run.wait(60), terminal.read(100)) == (0, b"vt100 got ls\x03")
        assert termios.tcgetattr(theirs) == before
    os.close(theirs)


def test_a_support_archive_has_facts_and_logs_and_none_of_the_planted_secrets(stack, tmp_path, monkeypatch):
    key = asyncssh.generate_private_key("ecdsa-sha2-nistp256").export_private_key("pkcs8-pem").decode()
    known = ["planted-known", 'planted "quoted" one']
    logged = [
        f"pulling with {known[0]} or {base64.b64encode(known[0].encode()).decode()}",
        json.dumps(json.dumps({"password": known[1]})),
        "\n".join(key.splitlines()[1:]),  # the start of the log cut its first line off
        "join with abcdef.planted012345678",
        "Authorization: Bearer planted-bearer",
        "sa eyJhbGciOiJSUzI1NiJ9.planted.signature",
        "GET https://user:planted-url@mirror.test/a https://s3.test/b?X-Amz-Signature=planted",
        "running agent --api-key planted-flag",
        "AGE-SECRET-KEY-1PLANTED",
        "kubelet started in /var/lib/kubelet/pods/0123456789abcdef0123456789abcdef",
    ]
    host = stack.hosts["w-1"]
    host.write("journal", "\n".join(logged))
    host.write("var/log/slipway.log", "== hook: exit 1\n  planted-output\nerror: hook ended with status 1: planted")
    stack.resources[3]["inputs"] |= {
        "labels": {"short": secret("q7z"), "known": secret(known)},
        "files": {"/etc/agent": {"content": "planted in plain text"}},
        "postJoinScript": "login planted",
        "kubelet": {"extraArgs": {"some-token": "planted", "v": "4"}},
    }
    stack.resources[4]["inputs"] = node_spec(name="w-1").model_dump(exclude_defaults=True)
    stack.resources.append({"urn": "chart", "type": "kubernetes:helm.sh/v3:Release", "inputs": {"values": "planted"}})
    stack.world.power_off("w-2")
    monkeypatch.setattr(support, "_learn_undeployed_secrets", lambda *_: None)

    result = slipway("support", tmp_path / "out.tar.gz")
    assert "could not collect hosts/w-2: cannot reach" in result.stdout
    with tarfile.open(tmp_path / "out.tar.gz") as tar:
        files = {each.name.partition("/")[2]: tar.extractfile(each).read().decode() for each in tar}
    everything = "\n".join(files.values())
    leaks = ["planted", "q7z", "cGxhbnRlZC1rbm93bg", key.splitlines()[1], stack.world.private_key.splitlines()[1]]
    assert [leak for leak in leaks if leak.lower() in everything.lower()] == []
    assert logged[-1] in files["hosts/w-1/kubelet.log"]
    assert "$ uname -a\nLinux" in files["hosts/cp-1/facts.txt"]
    assert '"v": "4"' in files["resources.json"]
    assert (tmp_path / "out.tar.gz").stat().st_mode & 0o777 == 0o600
    assert "exists already" in str(slipway("support", tmp_path / "out.tar.gz").exception)
