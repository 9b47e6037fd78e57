"""~/.ssh beside the real `ssh`: Slipway logs in to the same servers, as the same users, with the same keys.

Every name leads to a server of the test on loopback. Paths are written in full, because `ssh` ignores `HOME`.
"""

import asyncio
import contextlib
import pathlib
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time

import asyncssh
import pytest

from slipway.contract.kubeadm import Access
from slipway.errors import HostKeyError, SlipwayError
from slipway.host import retry, ssh_config, ssh_login, ssh_relay
from slipway.host.host_keys import public_text
from slipway.host.ssh import Connections
from tests.differential import generated
from tests.support import openssh
from tests.support.project import eventually

pytestmark = pytest.mark.host

LAST = """
Host node
    Port {node}
Host jump
    Port {jump}
Host outer
    Port {outer}
Host *
    HostName 127.0.0.1
    Port {node}
    UserKnownHostsFile {ssh}/known_hosts
    GlobalKnownHostsFile /dev/null
    StrictHostKeyChecking accept-new
    UpdateHostKeys no
    BatchMode yes
    IdentityFile {ssh}/absent
"""
PASS_SOCKET = """\
import socket, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2]))) as connection:
    socket.send_fds(socket.socket(fileno=1), [b"0"], [connection.fileno()])
"""


async def run_here(session):
    """The server `shell` knows two commands. `cat` also writes to standard error, and `size` shows each window size."""
    while session.command == "size":
        session.stdout.write(b"%d %d\n" % session.term_size[:2])
        with contextlib.suppress(asyncssh.TerminalSizeChanged):
            session.stdout.write(await session.stdin.read(1))
            break
    else:
        session.stdout.write(await session.stdin.read())
        session.stderr.write(b"done")
    session.exit(3)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Servers that take the keys `a` and `b`, and the certificate of `signed`. The agent has `refused` and `b`."""
    openssh.install()
    with contextlib.ExitStack() as stack:
        made = stack.enter_context(contextlib.closing(openssh.Site()))
        made.home = tmp_path_factory.mktemp("home")
        (folder := made.home / ".ssh").mkdir()
        keys = {name: asyncssh.generate_private_key("ssh-ed25519") for name in ("a", "b", "refused", "signed")}
        made.authorized = {keys[name].public_data: name for name in "ab"}
        files = {name: key.export_private_key() for name, key in keys.items()} | {
            "127.0.0.1-ops-node": keys["a"].export_private_key(),
            "with space": keys["a"].export_private_key(),
            "alone": keys["signed"].export_private_key(),
            "locked": keys["b"].export_private_key(passphrase="open", rounds=1, ignore_few_rounds=True),
            "only.pub": keys["b"].export_public_key(),
            "signed-cert.pub": made.ca.generate_user_certificate(
                keys["signed"], "id", principals=["ops"]
            ).export_certificate(),
            "damaged": b"not a key\n",
            "more.conf": b"Host node\n  User included # a comment\n",
            "pass.py": PASS_SOCKET.encode(),
            "askpass": f"#!/bin/sh\necho {openssh.PASSWORD}\n".encode(),
        }
        for name, content in files.items():
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o700)
        for name in ("node", "jump", "outer"):
            made.serve(name)
        made.serve("certified", certified_as="trusted.test")
        made.serve("shell", run=run_here)
        made.serve("no_sudo", run=lambda process: process.exit(process.get_extra_info("username") != "root"))
        for name, key in {**made.host_keys, "ca": made.ca, "other": keys["refused"]}.items():
            key.write_public_key(folder / "listed.pub")
            subprocess.run(["ssh-keygen", "-qkf", folder / f"{name}.krl", folder / "listed.pub"], check=True)
        made.words = made.ports | {
            "ssh": folder,
            "agent": stack.enter_context(openssh.agent(folder / "refused", folder / "b")),
            "signing_agent": stack.enter_context(openssh.agent(folder / "alone")),
            "python": sys.executable,
            "node_key": public_text(made.host_keys["node"]),
            "other_key": public_text(keys["refused"]),
            "ca_key": public_text(made.ca),
        }
        yield made


@pytest.fixture
def logins(site, monkeypatch):
    """Gives the logins of `ssh node` and those of Slipway, each None if it fails."""
    monkeypatch.setenv("HOME", str(site.home))
    monkeypatch.setenv("SHELL", "/bin/sh")
    monkeypatch.setenv("KEYS", str(site.home / ".ssh"))
    monkeypatch.setenv("OWN_AGENT", site.words["agent"])
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    monkeypatch.delenv("SSH_ASKPASS", raising=False)

    def both(config, known=""):
        (file := site.home / ".ssh/config").write_text(f"{config}\n{LAST}".format(**site.words))
        results = []
        for log_in in (lambda: subprocess.run(["ssh", "-F", file, "node", "true"]).check_returncode(), slipway):
            (site.home / ".ssh/known_hosts").write_bytes(known.format(**site.words).encode("latin-1"))
            site.logins.clear()
            try:
                log_in()
                results.append(site.recorded_logins())
            except (subprocess.CalledProcessError, SlipwayError) as error:
                print(error)
                results.append(None)
        return results

    return both


def slipway(*addresses, seen=None):
    async def main():
        with contextlib.closing(Connections()) as connections:
            accesses = [Access(login={"address": each}, host_keys=seen or {}) for each in addresses or ["node"]]
            links = await asyncio.gather(*map(connections.link, accesses))
        await asyncio.gather(*(link.connection.wait_closed() for link in links))

    asyncio.run(main())


A = "IdentityFile {ssh}/a\n"
OPS = "User ops\n"
CONFIGS = {
    "comments": "Host node # mine\n  Port {node}   # moved off 22\n  User=ops\n  ServerAliveInterval 60 # alive\n" + A,
    "windows": "Host node\r\n\tuSER ops\r\n\tIdentityFile {ssh}/a\r\n",
    "include": A + "Include {ssh}/*.conf {ssh}/none-such/*",
    "match exec": A + 'Match exec "test %n = node"\n  User ops\nHost node\n  User someone-else',
    "match final": A + "Match final host 127.0.0.1\n  User last",
    "negation": A + "Host * !node\n  User wrong\nHost n?de other\n  User ops",
    "unknown option": A + OPS + "IgnoreUnknown UseKeychain\nUseKeychain yes",
    "for people": A + OPS + "ForwardAgent yes\nAddKeysToAgent no\nCompression yes\nSendEnv LANG\nLogLevel ERROR",
    "algorithms": A + OPS + "Ciphers aes256-ctr\nMACs hmac-sha2-512\nKexAlgorithms -curve25519*,sntrup*,mlkem*",
    "tokens": OPS + "IdentityFile {ssh}/%h-%r-%n",
    "variable": OPS + "IdentityFile ${{KEYS}}/a",
    "space": OPS + 'IdentityFile "{ssh}/with space"',
    "unusable keys": OPS
    + "".join(f"IdentityFile {{ssh}}/{name}\n" for name in ("gone", "damaged", "locked", "refused", "a")),
    "agent before files": OPS + A + 'IdentityAgent "{agent}"',
    "identities only": OPS + A + 'IdentityAgent "{agent}"\nIdentitiesOnly yes',
    "public half": OPS + A + "IdentityAgent $OWN_AGENT\nIdentitiesOnly yes\nIdentityFile {ssh}/only.pub",
    "locked but in the agent": OPS + "IdentityAgent ${{OWN_AGENT}}\nIdentitiesOnly yes\nIdentityFile {ssh}/locked",
    "ended agent": OPS + A + "IdentityAgent {ssh}/gone",
    "certificate beside": OPS + "IdentityFile {ssh}/signed",
    "certificate named": OPS
    + A
    + "IdentityFile {ssh}/alone\nCertificateFile {ssh}/gone\nCertificateFile {ssh}/signed-cert.pub",
    "certificate with agent": OPS + 'IdentityAgent "{signing_agent}"\nCertificateFile {ssh}/signed-cert.pub',
    "jump as the local user": A + "Host node\n  User ops\n  ProxyJump jump",
    "jump of a jump": A + OPS + "Host node\n  ProxyJump me@jump\nHost jump\n  ProxyJump ssh://you@outer",
    "three jumps": A + OPS + "Host node\n  ProxyJump one@outer,two@127.0.0.1:{jump},three@outer",
    "jump with tokens": A + OPS + "Host node\n  ProxyJump %r-%n@jump",
    "no jump": A + OPS + "Host node\n  ProxyJump none\nHost *\n  ProxyJump jump",
    "talkative proxy": A
    + OPS
    + "Host node\n  ProxyCommand sh -c 'echo hi >&2; exec ssh -F $KEYS/config -W %h:%p jump'",
    "proxy that passes a socket": A + OPS + "ProxyCommand {python} {ssh}/pass.py %h %p\nProxyUseFdpass yes",
    "host certificate of no known CA": A + OPS + "Port {certified}",
}


@pytest.mark.parametrize("case", CONFIGS)
def test_configurations_that_people_have(logins, case):
    theirs, ours = logins(CONFIGS[case])
    assert theirs
    assert ours == theirs


STRICT = "StrictHostKeyChecking yes\n"
KNOWN = "[127.0.0.1]:{node} {node_key}\n"
CHANGED = "[127.0.0.1]:{node} {other_key}\n"
DAMAGE = "half-a-line\n@odd a b c\n|1|x|y ssh-rsa AAAA\n\xe9\xff a b\n<<<<<<< HEAD\nold 1024 35 1234\n"
CA = "HostKeyAlias trusted.test\nPort {certified}\n"


@pytest.mark.parametrize(
    ("config", "known", "reached"),
    [
        (STRICT, DAMAGE + KNOWN, True),
        (STRICT, DAMAGE + CHANGED, False),
        ("", CHANGED.replace("\n", " caf\xe9\r\n"), False),
        (STRICT, CHANGED + KNOWN, True),
        (STRICT, "127.0.0.1 {node_key}\n", True),
        (STRICT, "127.0.0.1 {other_key}\n", False),
        ("", "127.0.0.1 {other_key}\n", True),
        ("StrictHostKeyChecking no\n", CHANGED, True),
        ("UserKnownHostsFile /dev/null\n", CHANGED, True),
        ("UserKnownHostsFile {ssh}/gone {ssh}/known_hosts\n", CHANGED, False),
        (STRICT + "HostKeyAlias name\n", CHANGED + "NAME {node_key}\n", True),
        ("HostKeyAlias name\n", KNOWN + "NAME {other_key}\n", False),
        ("", "@revoked * {node_key}\n" + KNOWN, False),
        (STRICT + CA, "@cert-authority *.test {ca_key}\n", True),
        (STRICT + CA, "@cert-authority *.test {other_key}\n", False),
        ("", "@cert-authority * {ca_key}\n", True),
        (STRICT + "KnownHostsCommand /bin/echo %H {node_key}\n", "", True),
        (STRICT + "KnownHostsCommand /bin/echo %H {other_key}\n", "", False),
        ("KnownHostsCommand /bin/false\n", KNOWN, False),
        ("RevokedHostKeys {ssh}/known_hosts\n", "{node_key}\n", False),
        ("RevokedHostKeys {ssh}/known_hosts\n", "{other_key}\n", True),
        ("RevokedHostKeys {ssh}/node.krl\n", KNOWN, False),
        ("RevokedHostKeys {ssh}/node.krl\n", "", False),
        ("RevokedHostKeys {ssh}/other.krl\n", KNOWN, True),
        (STRICT + CA + "RevokedHostKeys {ssh}/ca.krl\n", "@cert-authority *.test {ca_key}\n", False),
        (STRICT + CA + "RevokedHostKeys {ssh}/certified.krl\n", "@cert-authority *.test {ca_key}\n", False),
        (STRICT + CA + "RevokedHostKeys {ssh}/other.krl\n", "@cert-authority *.test {ca_key}\n", True),
    ],
)
def test_known_hosts(logins, config, known, reached):
    theirs, ours = logins(A + OPS + config, known)
    assert bool(theirs) == reached
    assert ours == theirs


def test_the_recorded_key_holds_even_where_ssh_checks_none(logins, site):
    logins(A + OPS + "StrictHostKeyChecking no")
    with pytest.raises(HostKeyError, match="recorded at first contact"):
        slipway(seen={"host": site.words["other_key"]})


@pytest.mark.parametrize(("line", "seconds"), [("ConnectTimeout 10m", 600), ("ConnectTimeout 1", 15), ("", 15)])
def test_a_slow_host_gets_the_time_that_the_configuration_gives_it(logins, monkeypatch, line, seconds):
    given, real = [], ssh_login.log_in
    monkeypatch.setattr(retry, "scaled", lambda seconds: seconds)
    monkeypatch.setattr(ssh_login, "log_in", lambda *each, **more: given.append(more["seconds"]) or real(*each, **more))
    assert all(logins(A + OPS + line))
    assert given == [seconds]


def test_generated_configurations(logins):
    chance = random.Random(generated.SEED)
    heads = ["Host node", "Host *", "Host !node *", "Host no* jump", "Match user ops", "Match originalhost node"]
    heads += ['Match exec "test %h = node"', "Match !host node", "Match all", "Match final"]
    lines = [f"User {name}" for name in ("ops", "me")] + ['IdentityAgent "{agent}"', "IdentitiesOnly yes"]
    lines += [f"IdentityFile {{ssh}}/{name}" for name in ("a", "b", "gone", "damaged", "signed", "only.pub", "locked")]
    lines += ["IdentityAgent none", "CertificateFile {ssh}/signed-cert.pub", "Include {ssh}/more.conf"]
    reached = 0
    for _ in range(40):
        config = "Host node\n  ProxyJump jump\n" if chance.random() < 0.3 else ""
        for head in chance.sample(heads, 4):
            ends = chance.choices(["\n", " # a comment\n", "\t\r\n"], k=3)
            config += f"{head}\n" + "".join(
                f"  {line}{end}" for line, end in zip(chance.sample(lines, 3), ends, strict=True)
            )
        theirs, ours = logins(f"{config}Host *\n  User anyone")
        assert ours == theirs, config
        reached += bool(theirs)
    assert reached > 20


PASSWORDS = {
    "no key fits": OPS,
    "keys are off": OPS + A + "PubkeyAuthentication no",
    "passwords first": OPS + A + "PreferredAuthentications password",
    "behind a jump": OPS + "Host node\n  ProxyJump jump\nHost jump\n  " + A,
    "on the jump": OPS + "Host node\n  ProxyJump jump\n  " + A,
}


@pytest.fixture
def askpass(logins, site, monkeypatch):
    monkeypatch.setenv("SSH_ASKPASS", str(site.home / ".ssh/askpass"))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")


@pytest.mark.parametrize("case", PASSWORDS)
def test_a_password_comes_from_the_program_that_ssh_asks(logins, askpass, case):
    theirs, ours = logins("BatchMode no\n" + PASSWORDS[case])
    assert "password" in [key for _, _, key in theirs]
    assert ours == theirs


def test_keys_that_are_turned_off_are_not_offered(logins):
    assert logins(OPS + A + "PubkeyAuthentication no") == [None, None]


def test_a_login_by_ssh_takes_only_the_host_key_that_slipway_accepted(logins, askpass, site):
    logins("BatchMode no\n" + OPS)
    config = ssh_config.read("node", None, None)
    with pytest.raises(SlipwayError, match="Host key verification failed"):
        asyncio.run(ssh_relay.log_in(config, site.words["other_key"], tunnel=None, who="node"))


STAY_LOGGED_IN = """
import asyncio, sys
from slipway.host import ssh_config, ssh_relay
async def main():
    connection = await ssh_relay.log_in(ssh_config.read("node", None, None), sys.argv[1], tunnel=None, who="node")
    print(flush=True)
    await connection.wait_closed()
asyncio.run(main())
"""


def test_no_login_outlives_a_process_that_is_killed_as_pulumi_kills_its_plugins(logins, askpass, site, monkeypatch):
    logins("BatchMode no\n" + OPS)
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        command = [sys.executable, "-c", STAY_LOGGED_IN, site.words["node_key"]]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                (master,) = pathlib.Path(folder).glob("*/master")
                said = subprocess.run(["ssh", "-Ocheck", "-S", master, "node"], capture_output=True, text=True).stderr
            finally:
                process.kill()
        state = ["ps", "-o", "stat=", "-p", re.search(r"pid=(\d+)", said)[1]]
        eventually(lambda: subprocess.run(state, capture_output=True).stdout[:1] in (b"", b"Z"), 30, 0.05)
        eventually(lambda: not master.parent.exists(), 30, 0.05)


def test_the_users_master_is_not_taken_for_the_same_address_behind_the_stacks_bastion(logins, site):
    logins(OPS + "ControlPath {ssh}/m-%n\nHost jump\n  " + A)
    ssh = ["ssh", "-F", site.home / ".ssh/config", "node"]
    subprocess.run([*ssh, "-MfN", "-i", site.home / ".ssh/a", "-p", str(site.ports["shell"])], check=True)

    async def main():
        with contextlib.closing(Connections()) as connections:
            await connections.link(Access(login={"address": "node", "bastion": {"address": "jump"}}))

    try:
        with pytest.raises(SlipwayError, match="ops@node refused the login"):
            asyncio.run(main())
    finally:
        subprocess.run([*ssh, "-Oexit"], capture_output=True)


def test_a_master_that_the_user_opened_carries_commands_and_terminals_and_stays_open(logins, site):
    logins(OPS + "Port {shell}\nControlPath {ssh}/m-%r")
    ssh = ["ssh", "-F", site.home / ".ssh/config", "node"]
    subprocess.run([*ssh, "-MfN", "-i", site.home / ".ssh/a"], check=True)

    async def main():
        with contextlib.closing(Connections()) as connections:
            link = await connections.link(Access(login={"address": "node"}))
            assert link.key == public_text(site.host_keys["shell"])
            content = random.Random(1).randbytes(3 << 20)
            result = await link.connection.run("cat", input=content, encoding=None)
            assert (result.stdout == content, result.stderr, result.returncode) == (True, b"done", 3)
            process = await link.connection.create_process("size", request_pty="force", term_type="x", term_size=(9, 7))
            assert await process.stdout.readline() == "9 7\n"
            process.change_terminal_size(80, 24)
            assert await process.stdout.readline() == "80 24\n"
            process.stdin.write("\x03")
            assert (await process.wait()).stdout == "\x03"
        await link.connection.wait_closed()
        with contextlib.closing(Connections()) as connections:
            link = await connections.link(Access(login={"address": "node"}))
            process = await link.connection.create_process("cat")
            await asyncio.to_thread(subprocess.run, [*ssh, "-Oexit"], check=True)
            await link.connection.wait_closed()
            assert process.returncode is None

    try:
        asyncio.run(asyncio.wait_for(main(), 60))
    finally:
        subprocess.run([*ssh, "-Oexit"], capture_output=True)
    assert site.logins == [("shell", "ops", "a")]


@pytest.mark.parametrize(("ticket", "has_more"), [("true", True), ("false", False)])
def test_ssh_is_tried_for_kerberos_only_with_a_ticket(logins, tmp_path, monkeypatch, ticket, has_more):
    """`klist` is a fake."""
    logins(A + OPS + "GSSAPIAuthentication yes")
    (tmp_path / "klist").symlink_to(shutil.which(ticket))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert ssh_relay.has_more_means(ssh_config.read("node", None, None)) == has_more


@pytest.mark.parametrize(
    ("config", "barred", "users"),
    [
        ("", None, ["mine"]),
        ("", "mine", ["root"]),
        ("Port {no_sudo}", None, ["mine", "root"]),
        ("Port {no_sudo}\nUser mine", None, ["mine"]),
    ],
)
def test_without_a_user_it_is_the_local_user_and_then_root(logins, site, monkeypatch, config, barred, users):
    """A stand-in for `ssh` gives the answers of an account named `mine`, since the tests may run as root."""
    real = ssh_config._ask

    def ask(address, flags, text=""):
        options = real(address, flags, text)
        return options if flags.get("-l") or text or "User" in config else options | {"user": ["mine"]}

    monkeypatch.setattr(ssh_config, "_ask", ask)
    monkeypatch.setattr(ssh_config, "local_user", lambda: "mine")
    monkeypatch.setattr(ssh_config, "_SYSTEM_FILE", site.home / "none")
    monkeypatch.setattr(site, "barred", {barred})
    assert logins(A + config)[1] == [("no_sudo" if config else "node", user, "a") for user in users]


def test_each_host_costs_one_quick_call_of_ssh(logins, site, monkeypatch):
    logins(A + OPS + "Host n-*\n  ProxyJump jump")
    asked, real = [], ssh_config._ask
    monkeypatch.setattr(ssh_config, "_ask", lambda address, *more: asked.append(address) or real(address, *more))
    site.logins.clear()
    start = time.process_time()
    slipway(*(f"n-{number}" for number in range(100)))
    assert time.process_time() - start < 10
    assert (len(asked), len(site.logins)) == (101, 101)
