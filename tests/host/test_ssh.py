"""Logging in, against real SSH servers on loopback."""

import asyncio
import subprocess
import tempfile

import asyncssh
import pytest

from slipway.contract.kubeadm import Access
from slipway.errors import BastionError, ConnectionLostError, HostKeyError, LocalError, SlipwayError, UnreachableError
from slipway.host import ssh_login
from slipway.host.host_keys import public_text
from slipway.host.redact import Redactor
from slipway.host.remote import Remote
from slipway.host.ssh import Connections, LoginRefusedError
from slipway.settings.ssh import Ssh
from tests.support import openssh
from tests.support.project import eventually

OTHER_KEY = public_text(asyncssh.generate_private_key("ssh-ed25519"))


@pytest.fixture(autouse=True)
def dot_ssh(tmp_path, monkeypatch):
    openssh.install()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    (tmp_path / ".ssh").mkdir()
    return tmp_path / ".ssh"


@pytest.fixture
def log_in(world):
    def run(ssh=None, seen=None, hosts=("h",), **login):
        connections = Connections(Ssh.model_validate({"privateKey": world.private_key} if ssh is None else ssh))

        async def one(name):
            own = {"address": "127.0.0.1", "port": world[name].port} | login
            remote = Remote(
                name, Access.model_validate({"login": own, "hostKeys": seen or {}}), connections, Redactor()
            )
            await remote.run("clock")
            return (await remote.connect()).host_keys

        async def main():
            try:
                return (await asyncio.gather(*map(one, hosts)))[0]
            finally:
                connections.close()

        return asyncio.run(main())

    return run


@pytest.mark.parametrize(
    ("pinned", "known", "recorded", "refused_by"),
    [
        (None, None, None, None),
        (None, None, "right", None),
        (None, None, "wrong", "recorded at first contact"),
        (None, "right", "wrong", None),
        (None, "wrong", "right", "known_hosts"),
        ("right", "wrong", "wrong", None),
        ("wrong", "right", "right", "pinned"),
    ],
)
def test_a_pin_outranks_known_hosts_which_outranks_the_record(
    world, log_in, dot_ssh, pinned, known, recorded, refused_by
):
    keys = {"right": public_text(world["h"].key), "wrong": OTHER_KEY, None: None}
    if known:
        (dot_ssh / "known_hosts").write_text(f"[127.0.0.1]:{world['h'].port} {keys[known]}\n")
    arguments = {"seen": recorded and {"host": keys[recorded]}, "hostKey": keys[pinned]}
    if refused_by:
        with pytest.raises(HostKeyError, match=refused_by):
            log_in(**arguments)
    else:
        assert log_in(**arguments) == {"host": keys["right"]}


def test_hosts_share_one_connection_to_the_bastion_whose_key_is_recorded_too(world, log_in):
    jump = f"127.0.0.1:{world['jump'].port}"
    ssh = {"user": "ops", "privateKey": world.private_key, "bastion": jump}
    assert log_in(ssh, hosts=("a", "b", "c"))[jump] == public_text(world["jump"].key)
    assert (len(world["jump"].connections), world["jump"].user, world["c"].user) == (1, "ops", "ops")
    with pytest.raises(BastionError, match="the bastion ops@"):
        log_in(ssh, seen={jump: OTHER_KEY})


def test_the_users_ssh_config_supplies_address_port_user_key_and_jump(world, log_in, dot_ssh):
    (dot_ssh / "special").write_text(world.private_key)
    (dot_ssh / "config").write_text(
        f"Host alias\n Port {world['h'].port}\n User deploy\n ProxyJump gate\n"
        f"Host gate\n Port {world['jump'].port}\n User guard\n"
        "Host *\n HostName 127.0.0.1\n IdentityFile ~/.ssh/special\n"
    )
    log_in({}, address="alias", port=None)
    assert (world["h"].user, world["jump"].user) == ("deploy", "guard")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_key_file_with_a_passphrase(world, log_in, dot_ssh, newline):
    locked = world.keys[0].export_private_key(passphrase="open", rounds=1, ignore_few_rounds=True).decode()
    (dot_ssh / "locked").write_text(locked, newline=newline)
    assert log_in({"privateKeyFile": "~/.ssh/locked", "passphrase": "open"})
    with pytest.raises(SlipwayError, match="cannot use the SSH key ~/.ssh/locked"):
        log_in({"privateKeyFile": "~/.ssh/locked"})


def test_the_agent_serves_when_no_key_is_given(world, log_in, monkeypatch):
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(["ssh-agent", "-D", "-a", f"{folder}/s"]) as agent:
        try:
            monkeypatch.setenv("SSH_AUTH_SOCK", f"{folder}/s")
            eventually(
                lambda: not subprocess.run(["ssh-add", "-"], input=world.private_key, text=True).returncode, 10, 0.1
            )
            assert log_in({})
        finally:
            agent.terminate()


def test_a_stale_agent_does_not_hide_the_default_key(world, log_in, dot_ssh, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(dot_ssh / "gone"))
    (dot_ssh / "id_ed25519").write_text(world.private_key)
    assert log_in({})


def test_each_failure_says_what_it_is(world, log_in):
    with pytest.raises(SlipwayError, match="root@127.0.0.1 refused the login"):
        log_in({})
    with pytest.raises(SlipwayError, match="cannot use the SSH key `privateKey`") as raised:
        log_in({"privateKey": "-----BEGIN PRIVATE KEY-----\nplanted"})
    assert "planted" not in str(raised.value)
    world["h"].sudo = False
    with pytest.raises(SlipwayError, match="a password is required\nnext: .* passwordless sudo"):
        log_in()
    world.power_off("h")
    with pytest.raises(UnreachableError, match="Connection refused"):
        log_in()


def test_a_missing_identity_file_is_skipped(world, log_in, dot_ssh):
    (dot_ssh / "there").write_text(world.private_key)
    (dot_ssh / "config").write_text("IdentityFile ~/.ssh/gone\nIdentityFile ~/.ssh/there\n")
    assert log_in({})


@pytest.mark.parametrize(
    "line",
    [
        "IdentityFile ~/.ssh/damaged",
        "IdentityFile ~/.ssh",
        "ProxyCommand sh -c 'echo your session has expired >&2'",
        "Host 127.0.0.1\nProxyJump a\nHost a\nProxyJump b\nHost b\nProxyJump a",
        "ProxyCommand no-such-program %h",
        "BindAddress 192.0.2.1",
        "KexAlgorithms diffie-hellman-group1-sha1",
        "Ciphers no-such-cipher",
        "Port nonsense",
    ],
)
def test_a_fault_on_this_computer_does_not_make_a_host_unreachable(world, log_in, dot_ssh, line):
    (dot_ssh / "damaged").write_text("not a key\n")
    (dot_ssh / "there").write_text(world.private_key)
    (dot_ssh / "config").write_text(f"{line}\n")
    # With no algorithm in common, either side may be the first to hang up.
    with pytest.raises((LocalError, ConnectionLostError, BastionError, LoginRefusedError)):
        log_in({})


def test_a_refusal_names_the_keys_that_were_skipped_and_a_proxy_speaks_for_itself(world, log_in, dot_ssh):
    (dot_ssh / "id_rsa").write_text("not a key\n")
    with pytest.raises(LoginRefusedError, match="these keys could not be used: .*/id_rsa"):
        log_in({})
    (dot_ssh / "config").write_text("ProxyCommand sh -c 'echo the session for %h has expired >&2'\n")
    with pytest.raises(BastionError, match="the session for 127.0.0.1 has expired"):
        log_in()
    (dot_ssh / "config").write_text("ProxyCommand sh -c 'echo channel 0: open failed: connect failed >&2'\n")
    with pytest.raises(UnreachableError):
        log_in()


def test_openssh_is_needed_only_for_its_configuration(world, log_in, dot_ssh, monkeypatch):
    monkeypatch.setenv("PATH", str(dot_ssh))
    (dot_ssh / "id_ed25519").write_text(world.private_key)
    assert log_in({})
    (dot_ssh / "config").touch()
    with pytest.raises(LocalError, match="Install OpenSSH's client"):
        log_in({})


def test_an_rsa_certificate_is_offered_under_its_name_for_sha_2():
    key = asyncssh.generate_private_key("ssh-rsa")

    async def offers():
        yield asyncssh.load_keypairs([(key, key.generate_user_certificate(key, "id"))])[0]

    offered = asyncio.run(ssh_login._Client(None, offers()).public_key_auth_requested())
    assert offered.algorithm == b"rsa-sha2-256-cert-v01@openssh.com"
