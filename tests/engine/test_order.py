"""A new cluster's workers wait only for the API, and in every later run for all control planes."""

import asyncio

import pytest

from slipway.host.files import kubelet_approver
from tests.support.project import ONLY_HOSTS

NAMES = ("cp-1", "cp-2", "cp-3", "w-1", "w-2")


def test_workers_join_beside_the_control_planes_and_the_very_next_run_upgrades_them_last(simulated, world):
    project = simulated(*NAMES, up=False)
    perform = world.perform

    async def after_the_workers(host, script, values):
        for _ in range(1200 if script == "join" and host.name.startswith("cp-") else 0):
            if {"w-1", "w-2"} <= world.nodes.keys():
                break
            await asyncio.sleep(0.05)
        return await perform(host, script, values)

    world.perform = after_the_workers
    project.up()
    assert sorted(world.only("join")[:2]) == ["join w-1", "join w-2"]
    assert not any("joinsEarly" in node["inputs"] for node in project.resources(":Node"))

    world.events.clear()
    project.config["cluster"]["version"] = "1.34.3"
    project.up("--parallel", "2")
    roles = [event.split()[1].partition("-")[0] for event in world.only("upgrade")]
    assert roles == sorted(roles)
    assert roles.count("w") == 2
    assert not world.skewed
    assert [len(node["dependencies"]) for node in project.resources(":Node")[-2:]] == [4, 4]


def test_the_cluster_starts_the_approver_that_its_first_workers_need(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    project.up(*ONLY_HOSTS, "--target=**:Cluster::**", ok=None)
    assert not project.resources(":Node")
    assert set(kubelet_approver.PATHS) <= world["cp-1"].files.keys()


@pytest.mark.long
def test_with_one_resource_at_a_time_a_cluster_is_built_and_the_very_next_run_shrinks_it(simulated, world):
    project = simulated(*NAMES, up=False)
    project.up("--parallel", "1")
    assert world.nodes.keys() == set(NAMES)

    del project.config["nodes"]["cp-3"], project.config["nodes"]["w-2"]
    project.up("--parallel", "1")
    assert world.nodes.keys() == {"cp-1", "cp-2", "w-1"}
    assert len(world.members) == 2
    project.assert_settled()
