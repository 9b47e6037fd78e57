"""Ways in which the engine could be made to destroy a cluster: the real engine and provider, on fake hosts."""

import copy
import pathlib

from tests.support.project import eventually

THREE = ("cp-1", "cp-2", "cp-3")
HARMFUL = ("init", "reset", "leave-etcd", "delete-node", "upgrade", "release")


def test_dangerous_edits_are_refused_at_preview_with_the_way_out(simulated, world):
    project = simulated(*THREE, "w-1")
    sound = project.config

    def refusal(cluster=None, without=(), **nodes):
        project.config = copy.deepcopy(sound)
        project.config["cluster"] |= cluster or {}
        project.config["nodes"] = {k: v for k, v in (sound["nodes"] | nodes).items() if k not in without}
        return project.preview(ok=False)

    assert "Upgrade to 1.34 first" in refusal({"version": "1.35.0"})
    assert "Cannot downgrade" in refusal({"version": "1.33.2"})
    assert "cluster.serviceCidr cannot change" in refusal({"serviceCidr": "10.97.0.0/16"})
    assert "endpoint cannot change" in refusal({"endpoint": "other.example.test"})
    assert "Remove one control plane in each run" in refusal(without=["cp-1", "cp-2"])
    assert "cannot be renamed in place" in refusal(without=["w-1"], renamed=world.node("w-1"))
    assert "Replace one control plane in each run" in refusal(
        **{"cp-1": world.node("cp-4"), "cp-2": world.node("cp-5")}
    )
    assert not world.events


def test_replace_cannot_erase_the_cluster_or_its_only_control_plane(simulated, world):
    project = simulated("cp-1", "w-1")
    for kind, name, refusal in [
        ("Cluster", "cluster", "would create the cluster again"),
        ("Node", "cluster-cp-1", "slipway restore"),
        ("Identity", "cluster", "Identity cannot be replaced"),
    ]:
        assert refusal in project.preview("--replace", project.urn(kind, name), ok=False)
        project.up("--replace", project.urn(kind, name), ok=False)
        assert not world.only(*HARMFUL)


def test_replacing_a_host_leaves_its_node_running(simulated, world):
    project = simulated("cp-1", "w-1")
    project.up("--replace", project.urn("Host", "cluster-w-1"))
    assert world["w-1"].kubelet
    assert not world.only("reset", "join", "drain")


def test_target_gets_past_the_preview_but_not_past_the_last_control_plane(simulated, world):
    project = simulated(*THREE)
    targets = [word for name in THREE for word in ("--target", project.urn("Node", f"cluster-{name}"))]
    project.config["nodes"] = {"cp-4": world.node("cp-4")}
    # An older engine asks for the deletions, and is refused. A newer one keeps what untargeted resources depend on.
    assert project.up(*targets, ok=None).code or not world.events
    assert len(world.members) >= 1
    assert all(member.in_etcd for member in world.members.values())


def test_a_node_that_a_targeted_destroy_dropped_from_state_is_taken_back_in(simulated, world):
    project = simulated("cp-1", "w-1")
    project.destroy("--target", project.urn("Node", "cluster-w-1"), "--target-dependents")
    # Pulumi 3.125 does not call Delete here. Later releases do, and then the node has to join again.
    had_left = "w-1" not in world.nodes
    world.events.clear()
    assert "+ Node cluster-w-1" in project.up().changes
    assert world.only("join", *HARMFUL) == ["join w-1"] * had_left


def test_the_provider_ends_with_a_killed_cli_and_the_next_run_finishes_the_job(simulated, world):
    project = simulated(*THREE, up=False)

    def providers():
        found = []
        for process in pathlib.Path("/proc").glob("[0-9]*"):
            try:
                if b"slipway.plugin" in (process / "cmdline").read_bytes() and (process / "cwd").samefile(
                    project.folder
                ):
                    found.append(process)
            except OSError:
                continue
        return found

    world.pauses = {"admin-credentials": 2}
    project.interrupt_up(lambda: "admin-credentials cp-1" in world.events and providers())
    eventually(lambda: not providers(), 10, 0.1)

    # The join that outlives this run must keep its token, and must end before the next control plane's begins.
    def has_met_the_next():
        return len(world.only("join")) > 1 or any(event.startswith("await-scripts") for event in world.waits)

    world.pauses = {"join": has_met_the_next}
    project.interrupt_up(lambda: world.only("join"))
    world.pauses = {}
    project.up()
    assert sorted(world.only("join")) == ["join cp-2", "join cp-3"]
    assert not world.overlapped("join cp-2", "join cp-3")
    project.refresh("--clear-pending-creates")
    project.assert_settled()


def test_the_sdk_sends_its_debug_messages_only_if_pulumi_shows_them(simulated):
    project = simulated("cp-1")
    program = project.folder / "__main__.py"
    program.write_text(f"{program.read_text()}\npulumi.log.info(f'debug comes from {{pulumi.log.debug.__module__}}')\n")
    assert "debug comes from slipway." in project.preview()
    for option in ("--debug", "-d"):
        assert "resource registration successful" in project.preview(option)
