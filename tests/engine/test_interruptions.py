"""Interruptions that the provider must see through: the real engine and provider, on stand-in hosts."""

import copy

import pytest


def once(world, event, act):
    """Calls `act` with the host, in the middle of the first such event."""
    perform, waiting = world.perform, [act]

    async def performed(host, script, values):
        if f"{script} {host.name}" == event and waiting:
            waiting.pop()(host)
        return await perform(host, script, values)

    world.perform = performed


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
        world.pauses = {"steady": 30}
        project.interrupt_up(lambda: world.only("steady"))
    else:
        world.faults = {"steady cp-1": lambda _: "error: not yet"}
        project.up(ok=False)
    assert world.cordoned == ["cp-1"]
    world.pauses, world.faults = {}, {}
    project.up("--refresh")
    assert not world.cordoned
