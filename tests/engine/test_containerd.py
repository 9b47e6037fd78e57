"""When containerd's settings and releases reach running nodes: the real engine and provider, on fake hosts."""

import base64

import pytest

pytestmark = pytest.mark.long
CONFIG = "/etc/containerd/config.toml"


def test_only_a_change_that_loses_containers_drains_and_only_its_nodes(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    project.config["nodes"]["cp-1"]["containerd"] = {"dataDir": "/data/cp"}
    project.up()
    assert ["/data/cp" in world[name].files[CONFIG] for name in ("cp-1", "w-1")] == [True, False]
    assert not world.only("kubelet")

    login = {"username": "me", "password": project.secret("planted-password")}
    project.config["cluster"]["registries"] = {"r.test": login}
    project.config["nodes"]["w-1"]["containerd"] = {"runtimes": {"gpu": "/bin/gpu"}}
    world.events.clear()
    run = project.up()
    assert world.only("containerd-config", "drain", "upgrade") == ["containerd-config cp-1", "containerd-config w-1"]
    assert "planted-password" not in project.stored_text() + run.text
    assert (
        world.classes["gpu"]["scheduling"]["nodeSelector"].items() <= world.nodes["w-1"]["metadata"]["labels"].items()
    )

    login["password"] = project.secret("planted-anew")
    world.events.clear()
    project.up()
    assert world.only("containerd-config", "drain") == ["containerd-config cp-1", "containerd-config w-1"]
    assert base64.b64encode(b"me:planted-anew").decode() in world["w-1"].files[CONFIG]

    del project.config["nodes"]["w-1"]["containerd"]
    world.events.clear()
    project.up()
    assert world.only("containerd-config", "drain") == ["drain w-1", "containerd-config w-1"]
    assert (world.classes, world.nodes["w-1"]["metadata"]["labels"], world.cordoned) == ({}, {}, [])


def test_an_upgrade_replaces_a_containerd_that_is_too_old_in_the_drained_turn(simulated, world):
    project = simulated("cp-1", "w-1", version="1.34.3")
    world["w-1"].containerd = "1.6.20"
    project.config["cluster"]["version"] = "1.35.0"
    project.up()
    turn = [event for event in world.only("containerd-release", "drain", "kubelet") if event.endswith("w-1")]
    assert turn == ["containerd-release w-1", "drain w-1", "containerd-release w-1", "kubelet w-1"]
    assert (world["cp-1"].containerd, world["w-1"].containerd) == ("1.7.24", "2.3.4")


def test_containerd_is_configured_again_before_a_join_only_if_something_may_have_changed_it(simulated, world):
    project = simulated("cp-1", "w-script", "w-runtime", "w-edited", up=False)
    project.config["nodes"]["w-script"]["preJoinScript"] = "nvidia-ctk runtime configure"
    project.config["nodes"]["w-runtime"]["containerd"] = {"runtimes": {"gpu": "/bin/gpu"}}

    def edit():
        files = world["w-edited"].files
        files[CONFIG] = files[CONFIG].replace("SystemdCgroup = true", "")
        return True

    world.pauses["init"] = edit
    project.up()
    counts = {name: world.events.count(f"containerd-config {name}") for name in world.nodes}
    assert counts == {"cp-1": 1, "w-script": 2, "w-runtime": 2, "w-edited": 2}
    assert "SystemdCgroup = true" in world["w-edited"].files[CONFIG]
