"""Host settings, rollback, patching and key rotation: the real engine and provider, on fake hosts."""

import base64
import io
import json
import tarfile

import pytest

from slipway.contract.kubeadm import RESTORE_VARIABLE
from slipway.host import files as host_files
from slipway.settings.cluster import Cluster

pytestmark = pytest.mark.long
THREE = ("cp-1", "cp-2", "cp-3")


def test_host_settings_have_readable_diffs_and_keep_their_secrets(simulated, world):
    project = simulated("cp-1", "w-1", up=False, sysctls={"vm.swappiness": 1}, preJoinScript="a", postJoinScript="b")
    (project.folder / "local").write_text("planted-in-a-file")
    files = {"/etc/token": project.secret("planted\r\nin-the-stack"), "/etc/key": {"file": "local", "secret": True}}
    project.config["cluster"]["files"] = files
    project.config["nodes"]["cp-1"]["kubelet"] = {"config": {"maxPods": 7}}
    project.up()
    assert [world[name].hooks for name in ("cp-1", "w-1")] == [[("a", ""), ("b", "joined")]] * 2
    assert world["w-1"].custom["files"]["/etc/token"] == ("planted\nin-the-stack", "root", "0600")
    assert json.loads(world["cp-1"].files["/etc/slipway/kubelet.d/node.conf"])["maxPods"] == 7
    assert not world.only("kubelet")

    world.events.clear()
    world["cp-1"].edited = "/etc/key was edited"
    project.config["nodes"]["w-1"] |= {
        "files": {"/etc/token": project.secret("planted-anew"), "/etc/key": False},
        "sysctls": {"vm.swappiness": 0},
        "preJoinScript": "c",
        "postJoinScript": "d",
    }
    run = project.up("--refresh", "--diff")
    assert "cp-1 has drifted: /etc/key was edited" in run
    assert '~ vm.swappiness: "1" => "0"' in run
    assert "~ content: [secret] => [secret]" in run
    assert world["w-1"].hooks[2:] == [("d", "joined")]
    assert list(world["w-1"].custom["files"]) == ["/etc/token"]
    assert not world["cp-1"].edited
    assert not world.only("kubelet", "drain")
    assert "planted" not in project.stored_text() + (project.folder / "commands.log").read_text()


def test_a_bad_flag_stays_on_one_control_plane_and_a_rotation_resumes(simulated, world):
    project = simulated(*THREE)
    cluster, stored = project.config["cluster"], world.stored
    world.archived_keys = world["cp-1"].keys
    cluster |= {"apiServer": {"extraArgs": {"bad": "flag"}}, "uncheckedKeys": ["bad"]}
    project.config["nodes"]["cp-4"] = world.node("cp-4")
    world.faults = {f"upgrade {name}": lambda _: "error: it was rolled back" for name in THREE}
    # A run that was cut off in its trial has left the bad flag stored.
    world["cp-1"].stamp["trying"] = base64.b64encode(stored.encode()).decode()
    world.stored = stored.replace('"extraArgs": [', '"extraArgs": [{"name": "bad"},', 1)
    world["cp-2"].aside = True  # as an interrupted run leaves it
    assert "it was rolled back" in project.up(ok=False)
    assert not world["cp-2"].aside
    assert world.only("upgrade", "kubelet", "join") == ["upgrade cp-1"]
    assert world.stored == stored

    del cluster["apiServer"]
    cluster["encryption"] = {"keyRevision": 2}
    world.faults = {"load-keys cp-3": lambda _: "error: it did not come up"}
    project.up(ok=False)
    world.faults = {"serving cp-3": lambda _: "error: its API server is not ready"}
    assert "The key for Secrets is not rotated yet" in project.up()
    assert world.only("load-keys", "join") == ["load-keys cp-1", "load-keys cp-2", "load-keys cp-3", "join cp-4"]
    world.faults = {}
    world.events.clear()
    project.up()
    assert world.only("load-keys", "rewrite-secrets", "upgrade") == [
        *(f"load-keys cp-{number}" for number in "31234"),
        "rewrite-secrets cp-1",
        *(f"load-keys cp-{number}" for number in "1234"),
    ]
    (text,) = {host.keys for host in world.hosts.values()}
    (key,) = json.loads(text)["resources"][0]["providers"][0]["secretbox"]["keys"]
    assert key["name"] == "key-2"
    assert key["secret"] not in project.stored_text()

    cluster["encryption"] = {"keyRevision": 3}
    del project.config["nodes"]["cp-4"]
    assert "while cp-4 leaves the control plane" in project.preview(ok=False)

    # An archive from before the rotation does not bring the old key back for good.
    about = json.loads(host_files.about(world["cp-1"].stamp["cluster"], Cluster(version="1.33.4")))
    manifest = json.dumps({"format": 1, "created": "", "version": "1.33.4", "cluster": about}).encode()
    with tarfile.open(archive := project.folder / "archive", "w:gz") as tar:
        for name, content in {"manifest.json": manifest, "pki/ca.crt": world.authority.encode()}.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    world.members.clear()
    world.faults = {"rewrite-secrets cp-1": lambda _: "error: a webhook does not answer"}
    assert "stays until the next `pulumi up`" in project.up(env={RESTORE_VARIABLE: str(archive)})
    world.faults = {}
    project.up()
    (text,) = {world[name].keys for name in THREE}
    assert "key-3" in text
    assert "key-1" not in text


def test_maintenance_goes_in_the_order_and_batches_of_an_upgrade_and_resumes(simulated, world):
    workers = ["w-1", "w-2", "w-3"]
    project = simulated(*THREE, *workers, upgrade={"maxUnavailable": 2}, virtualIp="198.51.100.5")
    project.config["maintenance"] = {"revision": 1}
    project.config["cluster"]["containerd"] = {"version": "1.7.27"}
    world.pauses = {f"reboot {name}": 0.5 for name in workers}
    world.faults = {f"reboot {name}": lambda _: "error: it cannot reboot" for name in workers}
    assert "was left as it is" in project.up(ok=False)
    turns = [event.split() for event in world.only("drain", "update-packages", "reboot")]
    assert [step for step, _ in turns[:12]] == ["update-packages", "drain", "update-packages", "reboot"] * 3
    assert sorted(name for _, name in turns[:12:4]) == list(THREE)
    assert len(world.only("reboot")) == 5
    assert sorted(world.only("vip-release")) == [f"vip-release {name}" for name in THREE]

    world.faults = {}
    project.config["nodes"]["w-4"] = world.node("w-4")
    project.up()
    assert {name: host.boot for name, host in world.hosts.items()} == dict.fromkeys([*THREE, *workers], 1) | {"w-4": 0}
    assert {(host.containerd, host.stamp["maintained"]) for host in world.hosts.values()} == {("1.7.27", "1")}
    assert (world.most_drained, world.cordoned, world.only("upgrade")) == (2, [], [])


def test_host_settings_roll_out_in_batches_and_stop_at_the_first_node_that_breaks(simulated, world):
    project = simulated("cp-1", "w-1", "w-2", "w-3", files={"/etc/motd": "a"})
    world.pauses = {"host-packages": 0.3}
    project.config["cluster"]["files"] = {"/etc/motd": "a", "/etc/breaks": "b"}
    failure = project.up(ok=False)
    assert "the node is not Ready It has the earlier ones back, and works again" in failure
    assert len({event.split()[1] for event in world.only("host-files")}) == 1
    assert {tuple(host.custom["files"]) for host in world.hosts.values()} == {("/etc/motd",)}

    project.config["cluster"] |= {"files": {"/etc/motd": "b"}, "upgrade": {"maxUnavailable": 2}}
    world.overlaps.clear()
    project.up()
    assert {host.custom["files"]["/etc/motd"][0] for host in world.hosts.values()} == {"b"}
    together = [pair for pair in world.overlaps if all(event.startswith("host-packages") for event in pair)]
    assert len(together) == 1
    assert "host-packages cp-1" not in together[0]


def test_a_host_that_stays_broken_stops_every_later_attempt(simulated, world):
    project = simulated("cp-1", "w-1", "w-2")
    project.config["cluster"]["packages"] = ["ruins"]
    for _ in range(2):
        project.up(ok=False)
        assert sum(host.is_ruined for host in world.hosts.values()) == 1
