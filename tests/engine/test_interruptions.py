"""Interruptions that the provider must see through: the real engine and provider, on fake hosts."""

import copy

import pytest

from slipway.contract.kubeadm import RESTORE_VARIABLE
from tests.provider.kubeadm.backup.test_archive import sealed


def once(world, event, act):
    """Calls `act` with the host, in the middle of the first such event."""
    perform, waiting = world.perform, [act]

    async def performed(host, script, values):
        if f"{script} {host.name}" == event and waiting:
            waiting.pop()(host)
        return await perform(host, script, values)

    world.perform = performed


def away_for(world, name, requests):
    """Its API server is not ready for so many."""
    left = list(range(requests))

    def refuse(_):
        left.pop()
        if not left:
            world.faults.clear()
        return "error: its API server is not ready"

    world.faults[f"serving {name}"] = refuse


def cut(host):
    for connection in host.connections:
        connection.abort()


@pytest.mark.parametrize("event", ["observe w-1", "reset w-1"])
def test_a_host_whose_connection_is_cut_while_it_leaves_is_not_taken_for_dead(simulated, world, event):
    project = simulated("cp-1", "w-1")
    del project.config["nodes"]["w-1"]
    once(world, event, cut)
    assert "the SSH connection was lost" in project.up(ok=False)
    assert "not cleaned" not in project.up()
    assert (list(world.nodes), world["w-1"].stamp) == (["cp-1"], {})


def test_a_host_that_reboots_between_two_steps_of_leaving_is_waited_for_and_its_new_node_deleted(simulated, world):
    project = simulated("cp-1", "w-1")
    node = copy.deepcopy(world.nodes["w-1"])
    del project.config["nodes"]["w-1"]
    once(world, "observe w-1", lambda host: once(world, "kubectl cp-1", lambda _: (host.server.close(), cut(host))))
    assert "it has stopped answering" in project.up(ok=False)

    world.power_on("w-1")
    once(world, "reset w-1", lambda _: world.nodes.update({"w-1": node}))
    project.up()
    assert (list(world.nodes), world["w-1"].stamp) == (["cp-1"], {})


@pytest.mark.parametrize("killed", [False, True], ids=["failed", "killed"])
def test_a_refresh_does_not_hide_a_node_whose_upgrade_did_not_finish(simulated, world, killed):
    project = simulated("cp-1", "w-1")
    project.config["cluster"]["version"] = "1.34.3"
    # Its kubelet is new by then, and it is still drained.
    if killed:
        world.pauses = {"wait-healthy": 30}
        project.interrupt_up(lambda: world.only("wait-healthy"))
    else:
        world.faults = {"wait-healthy cp-1": lambda _: "error: not yet"}
        project.up(ok=False)
    assert world.cordoned == ["cp-1"]
    world.pauses, world.faults = {}, {}
    project.up("--refresh")
    assert not world.cordoned


@pytest.mark.long
def test_workers_that_a_killed_run_without_checkpoints_joined_are_recorded_by_the_next(simulated, world):
    project = simulated("cp-1")
    project.config["nodes"] |= {name: world.node(name) for name in ("w-1", "w-2")}
    project.env["PULUMI_SKIP_CHECKPOINTS"] = "true"
    world.pauses = {"kubectl": 0.3}
    project.interrupt_up(lambda: len(world.nodes) == 3)
    assert len(project.resources("index:Host")) == 1

    world.pauses = {}
    world.events.clear()
    project.up()
    assert not world.only("reset", "join")
    assert len(project.resources("index:Node")) == 3
    project.assert_settled()


@pytest.mark.long
def test_up_does_not_start_an_empty_cluster_where_a_restore_did_not_finish(simulated, world, tmp_path):
    project = simulated("cp-1", up=False, version="1.34.3")
    sealed(tmp_path)
    restoring = {RESTORE_VARIABLE: str(tmp_path / "made.tar.gz")}
    world.faults = {"init cp-1": lambda _: "error: cut off"}
    assert "cut off" in project.up(ok=False, env=restoring)

    world.faults = {}
    world.events.clear()
    assert "Run `slipway restore` again" in project.up(ok=False)
    assert not world.only("init", "reset")
    project.up(env=restoring)
    project.assert_settled()


@pytest.mark.long
def test_a_resumed_restore_waits_for_the_control_plane_that_it_brought_up(simulated, world, tmp_path):
    project = simulated("cp-1", up=False, version="1.34.3")
    project.env["SLIPWAY_TIMEOUT_SCALE"] = "0.05"
    sealed(tmp_path)
    restoring = {RESTORE_VARIABLE: str(tmp_path / "made.tar.gz")}
    world.faults = {"admin-credentials cp-1": lambda _: "error: cut off"}
    project.up(ok=False, env=restoring)

    world.faults = {}
    world.events.clear()
    away_for(world, "cp-1", requests=20)
    project.up(env=restoring)
    assert not world.only("init", "reset")


@pytest.mark.long
def test_a_control_plane_waits_for_another_whose_api_server_is_restarting(simulated, world):
    project = simulated("cp-1", "cp-2")
    project.env["SLIPWAY_TIMEOUT_SCALE"] = "0.1"
    project.config["nodes"]["cp-1"]["kubelet"] = {"config": {"maxPods": 50}}
    away_for(world, "cp-2", requests=3)
    project.up()
    assert world.only("kubelet") == ["kubelet cp-1"]


@pytest.mark.slow
def test_a_control_plane_that_leaves_waits_for_another_whose_api_server_is_restarting(simulated, world):
    project = simulated("cp-1", "cp-2")
    project.env["SLIPWAY_TIMEOUT_SCALE"] = "0.1"
    del project.config["nodes"]["cp-2"]
    away_for(world, "cp-1", requests=3)
    project.up()
    assert (list(world.nodes), world["cp-2"].stamp) == (["cp-1"], {})


@pytest.mark.long
@pytest.mark.parametrize("again", [True, False], ids=["repeated", "given-up"])
def test_an_interrupted_replacement_ends_with_a_node_in_service(simulated, world, again):
    project = simulated("cp-1", "w-1")
    replace = ["--replace", project.urn("Node", "cluster-w-1")]
    once(world, "reset w-1", cut)
    project.up(*replace, ok=False)
    assert list(world.nodes) == ["cp-1"]

    project.up(*(replace if again else ["--refresh"]))
    assert (list(world.nodes), world.cordoned) == (["cp-1", "w-1"], [])
    project.assert_settled()


@pytest.mark.long
def test_a_restore_onto_a_new_machine_resumes_after_a_kill_while_its_node_is_recorded(simulated, world, tmp_path):
    project = simulated("cp-1", "w-1", up=False, version="1.34.3")
    sealed(tmp_path)
    project.env[RESTORE_VARIABLE] = str(tmp_path / "made.tar.gz")
    project.up()
    world.power_off("cp-1")
    project.config["nodes"]["cp-1"] = world.node("cp-2")
    world.events.clear()
    once(world, "admin-credentials cp-2", lambda _: world.pauses.update(files=3))
    project.interrupt_up(lambda: world.pauses and world.events[-1] == "files cp-2")

    world.pauses = {}
    project.up("--refresh")
    del project.env[RESTORE_VARIABLE]
    project.assert_settled()


@pytest.mark.long
def test_a_move_that_is_killed_between_the_old_machine_and_the_new_one_ends_in_the_next_run(simulated, world):
    project = simulated("cp-1", "w-1")
    project.config["nodes"]["w-1"] = world.node("w-2")
    world.pauses = {"join": 3}
    project.interrupt_up(lambda: world.only("join"))
    world.pauses = {}

    # Before 3.131 the engine drops such a resource from state while others depend on it, and then refuses that state.
    is_faulty = int(project.pulumi("version").stdout.split(".")[1]) < 131
    if is_faulty:
        assert "snapshot integrity failure" in project.up(ok=False)
    project.up(*["--disable-integrity-checking"] * is_faulty)
    assert (list(world.nodes), world.cordoned, world["w-1"].stamp) == (["cp-1", "w-1"], [], {})
    project.assert_settled()
