"""The scripts in Azure's custom data, in real bash. Functions stand in for curl and for what touches disks."""

import asyncio
import base64
import getpass
import gzip
import json
import shlex
import subprocess
from types import SimpleNamespace
from unittest.mock import AsyncMock

from slipway.components.machines.azure import scale_set
from slipway.contract.azure import VmSetupSpec
from slipway.host import shell, user_data
from slipway.provider.azure.machines import VmSetup
from slipway.settings.cluster import Cluster
from tests.support.bash_host import Host

URL = "https://ours.vault.example.test/secrets/join"
CURL = """
sleep() { SECONDS=$((SECONDS + 100)); }
curl() {
  echo "$*" >>"$folder/calls"
  if [[ $* == *oauth2* ]]; then echo '{"access_token":"planted.access","expires_in":"86400"}'; return; fi
  [[ $(cat) == 'header = "Authorization: Bearer planted.access"' ]] || return 22
  (($(grep -c secrets/join "$folder/calls") > refusals)) || return 22
  echo "$answer"
}
"""
DISKS = """
sleep() { :; }
mountpoint() { [[ $2 == */mounted ]]; }
blkid() { [[ -s ${*: -1} ]] && cat "${*: -1}"; }
mkfs.xfs() { echo "new-${4##*/}" >"$4"; }
mount() { echo "mount ${1##*/} ${2##*/}"; }
"""


def run(doubles, script, **values):
    assignments = "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
    return subprocess.run(["bash", "-s"], input=assignments + doubles + script, text=True, capture_output=True)


def boot(folder, refusals):
    joining = "echo joined # " + "".join(map(chr, range(200, 400)))
    packed = base64.urlsafe_b64encode(gzip.compress(joining.encode(), mtime=0)).decode()
    assert {"-", "_"} <= set(packed)
    answer = json.dumps({"value": packed, "id": URL, "attributes": {"enabled": True}})
    script = shell.compose("azure-boot", {"disks": "echo disks", "secret_url": URL, "client_id": "me"})
    return run(CURL, script, folder=folder, refusals=refusals, answer=answer)


def test_an_instance_waits_for_its_role_and_keeps_its_token_off_command_lines(tmp_path):
    done = boot(tmp_path, refusals=3)
    assert (done.returncode, done.stdout, done.stderr) == (0, "disks\njoined\n", "")
    calls = (tmp_path / "calls").read_text()
    assert (calls.count("client_id=me"), "planted" in calls) == (4, False)


def test_an_instance_that_is_never_let_in_says_so(tmp_path):
    done = boot(tmp_path, refusals=99)
    assert (done.returncode, done.stdout) == (1, "disks\n")
    assert f"error: cannot read {URL}, so this machine does not join" in done.stderr


VAULTS = """
sleep() { SECONDS=$((SECONDS + 400)); }
curl() {
  echo "$*" >>"$folder/calls"
  if [[ $* == *oauth2* ]]; then echo '{"access_token":"planted.access"}'; return; fi
  local url=${*: -1} request
  url=${url#https://} request=$(cat)
  [[ $url != closed* ]] || return 22
  [[ $request != *'request = PUT'* ]] || sed -n 's/^data = //p' <<<"$request" >"$folder/${url%%/*}"
  cat "$folder/${url%%/*}"
}
"""


def test_a_token_reaches_an_instance_even_if_another_pools_vault_refuses(tmp_path):
    urls = [f"https://{name}/secrets/token" for name in ("closed", "open")]
    publish = shell.compose("azure-publish-token", {"token_urls": urls, "client_id": "me"})
    done = run(VAULTS, publish, folder=tmp_path, token="abcdef.planted")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"error: cannot write the join token to {urls[0]}\n" in done.stderr
    for url, result in zip(urls, [(1, ""), (0, "abcdef.planted\n")], strict=True):
        read = shell.compose("azure-read-token", {"token_url": url, "client_id": "me"})
        done = run(VAULTS, read + 'echo "$fetched_token"', folder=tmp_path)
        assert (done.returncode, done.stdout) == result
    assert "planted" not in (tmp_path / "calls").read_text()


def mount(folder, *names):
    script = shell.compose("azure-disks", {"mounts": [str(folder / name) for name in names]})
    return run(DISKS, script.replace("/dev/disk/azure", str(folder)).replace("/etc/fstab", str(folder / "fstab")))


def test_only_empty_disks_are_formatted_under_either_kind_of_link(tmp_path):
    for link, content in {"scsi1/lun0": "", "data/by-lun/1": "old\n"}.items():
        (tmp_path / link).parent.mkdir(parents=True)
        (tmp_path / link).write_text(content)
    done = mount(tmp_path, "a", "b", "mounted", "lost")
    assert (done.returncode, done.stdout) == (1, "mount lun0 a\nmount 1 b\n")
    assert done.stderr == "error: no disk has appeared at LUN 3\n"
    table = [line.split()[:2] for line in (tmp_path / "fstab").read_text().splitlines()]
    assert table == [["UUID=new-lun0", f"{tmp_path}/a"], ["UUID=old", f"{tmp_path}/b"]]
    assert mount(tmp_path).returncode == 0


def test_the_plain_join_script_has_the_steps_of_the_encoded_one():
    recruit = user_data.NodeBootstrapConfig(
        settings=Cluster(version="1.34.3", kubelet={"extraArgs": {"a": "it's $HOME `x`"}}),
        authority_hash="sha256:abc",
        labels={},
        taints=[],
        private_network="10.0.0.0/20",
    )

    def steps(make):
        values = make(recruit, token="t", endpoint="e").rpartition(': "${token?}"')[0]
        shown = run("", values + 'for step in "${steps[@]}"; do echo "$step",; done\n}').stdout
        return [base64.b64decode(step).strip() for step in shown.split(",")[:-1]]

    assert len(steps(user_data.script)) > 8
    assert steps(user_data.plain_script) == steps(user_data.script)


def test_the_join_script_leaves_room_in_key_vault_for_a_stacks_own_files():
    recruit = user_data.NodeBootstrapConfig(
        settings=Cluster(version="1.34.3"), authority_hash="h", labels={}, taints=[], private_network="10.0.0.0/20"
    )
    assert len(scale_set._packed(user_data.plain_script(recruit, token="t", endpoint="e"))) < 14_700


def test_a_new_vm_without_its_data_disk_is_refused_and_a_node_is_only_reported(tmp_path):
    host, values = Host(tmp_path), {"mounts": "/srv/a /srv/b"}
    host.program("mountpoint", "[[ $2 == /srv/a ]]")
    assert host.run("azure-mounts", {"mounts": "/srv/a"}) == host.run("azure-mounts", {"mounts": ""}) == ""
    assert "error: the data disk for /srv/b is not mounted" in host.run("azure-mounts", values, ok=False)
    host.write("var/lib/slipway-icp/stamp/cluster")
    assert host.run("azure-mounts", values) == "/srv/b\n"


def test_a_key_that_is_no_longer_listed_goes_and_the_installers_stays(tmp_path):
    (file := tmp_path / ".ssh/authorized_keys").parent.mkdir()
    file.write_text("ssh-rsa OURS\nssh-rsa GONE bob\nssh-rsa ICP slipway-icp\n")
    script = scale_set._writing_keys(getpass.getuser(), ["ssh-rsa OURS", "ssh-ed25519 NEW"]) + "echo joins"
    done = run(
        'getent() { echo "a:x:1:1::$folder:/bin/sh"; }; export -f getent; export folder\n', script, folder=tmp_path
    )
    assert (done.stdout, done.stderr) == ("joins\n", "")
    assert file.read_text() == "ssh-rsa OURS\nssh-ed25519 NEW\nssh-rsa ICP slipway-icp\n"
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_vm_of_icp_gets_the_unit_that_blocks_the_metadata_service(tmp_path):
    host = Host(tmp_path)
    host.program("iptables", "")

    async def run_there(script, limit=0, **values):
        return "" if script == "azure-keys" else host.run(script, values)

    remote = SimpleNamespace(run=run_there, connect=AsyncMock(return_value=SimpleNamespace(host_keys={})))
    op = SimpleNamespace(step=AsyncMock(), remote=lambda *_: remote)
    spec = VmSetupSpec(name="a", login={"address": "a"}, machine_id="a", keys=[], metadata_service=["192.0.2.1:80"])
    asyncio.run(VmSetup().create(op, spec))
    assert "endpoints=( 192.0.2.1:80 )" in (host / "opt/slipway/bin/block-metadata").read_text()
    assert (host / "etc/systemd/system/slipway-block-metadata.service").exists()
    assert host.calls("systemctl")[1:] == [f"systemctl {verb} slipway-block-metadata" for verb in ("enable", "restart")]
