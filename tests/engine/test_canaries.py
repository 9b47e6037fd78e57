"""Canaries, maintenance and hooks: the real engine and provider, on fake hosts."""

import pytest

from tests.support.reviews import review_of

HOOKS = ("beforeDrain", "afterDrain", "beforeUncordon", "afterUncordon")


def versions(world):
    return {name: host.kubelet for name, host in world.hosts.items()}


def test_canaries_go_first_and_the_rest_get_everything_when_the_list_is_removed(simulated, world):
    project = simulated("cp-1", "w-1", "w-2")
    cluster = project.config["cluster"]
    cluster |= {"version": "1.34.3", "kubelet": {"config": {"maxPods": 90}}, "sysctls": {"vm.swappiness": "1"}}
    cluster["upgrade"] = {"canaries": ["control-plane", "w-1"]}
    project.config["nodes"]["w-2"]["labels"] = {"rack": "b"}
    verdict = review_of(project).verdict
    assert "Upgrades cp-1 and w-1 from 1.33.4 to 1.34.3, one at a time." in verdict
    assert "Holds back w-2, on 1.33.4 and the earlier settings." in verdict

    assert "until cluster.upgrade.canaries is removed: w-2." in project.up()
    assert versions(world) == {"cp-1": "1.34.3", "w-1": "1.34.3", "w-2": "1.33.4"}
    assert [(world[name].max_pods, bool(world[name].custom)) for name in ("w-1", "w-2")] == [(90, True), (None, False)]
    assert world.nodes["w-2"]["metadata"]["labels"] == {"rack": "b"}
    project.preview("--refresh", "--expect-no-changes")

    del cluster["upgrade"]
    world.events.clear()
    assert project.up().changes == {"~ Host cluster-w-2", "~ Node cluster-w-2", "~ PolicyEnforcement cluster"}
    assert (world["w-2"].kubelet, world["w-2"].max_pods) == ("1.34.3", 90)
    assert world["w-2"].custom["sysctls"] == {"vm.swappiness": "1"}
    assert (world.only("drain"), world.skewed) == (["drain w-2"], set())


def test_a_node_in_maintenance_may_be_off_and_catches_up_when_it_returns(simulated, world):
    project = simulated("cp-1", "w-1", "w-2")
    nodes = project.config["nodes"]
    nodes["w-1"] |= {"inMaintenance": True, "hooks": {name: name for name in HOOKS}}
    assert "w-1 is drained, and can be shut down." in project.up()
    assert world.only("hook", "drain") == [
        "hook beforeDrain maintenance w-1 on w-1",
        "drain w-1",
        "hook afterDrain maintenance w-1 on w-1",
    ]

    world.power_off("w-1")
    project.config["cluster"] |= {"version": "1.34.3", "sysctls": {"vm.swappiness": "1"}}
    nodes["w-3"] = world.node("w-3")
    run = project.up("--refresh")
    assert "unreachable" not in run
    assert versions(world) == {"cp-1": "1.34.3", "w-1": "1.33.4", "w-2": "1.34.3", "w-3": "1.34.3"}
    assert world.cordoned == ["w-1"]
    assert "Hosts with no error: 3 of 3." in project.slipway("check")

    world.power_on("w-1")
    world["w-1"].do_reboot()
    world.events.clear()
    del nodes["w-1"]["inMaintenance"]
    verdict = review_of(project).verdict
    assert {"Brings w-1 back from maintenance.", "Upgrades w-1 from 1.33.4 to 1.34.3."} <= set(verdict)
    project.up()
    assert (world["w-1"].kubelet, world["w-1"].custom["sysctls"]) == ("1.34.3", {"vm.swappiness": "1"})
    assert [event.split()[1] for event in world.only("hook")] == list(HOOKS[1:])
    assert world.cordoned == []


def test_a_failed_hook_stops_the_rollout_and_the_next_run_resumes_there(simulated, world):
    project = simulated("cp-1", "w-1", "w-2")
    wait = {"script": project.secret("ceph health --token planted-token"), "runOn": "control-plane"}
    project.config["cluster"] |= {"version": "1.34.3", "hooks": {"beforeDrain": "stop", "afterUncordon": wait}}
    project.config["cluster"]["upgrade"] = {"maxUnavailable": 2}
    project.config["nodes"]["cp-1"]["hooks"] = {"beforeDrain": "", "afterUncordon": ""}
    world.failing_hooks = {"ceph health --token planted-token"}
    run = project.up(ok=False)
    first, second = sorted(("w-1", "w-2"), key=lambda name: world[name].kubelet, reverse=True)
    assert f"hooks.afterUncordon of {first} ended with status 1" in run
    assert (world[first].kubelet, world[second].kubelet) == ("1.34.3", "1.33.4")
    assert "planted-token" not in run.text + project.stored_text()

    world.failing_hooks.clear()
    world.events.clear()
    project.up()
    assert world.only("hook", "drain") == [
        f"hook afterUncordon upgrade {first} on cp-1",
        f"hook beforeDrain upgrade {second} on {second}",
        f"drain {second}",
        f"hook afterUncordon upgrade {second} on cp-1",
    ]


@pytest.mark.slow
def test_control_planes_as_canaries_and_in_maintenance_keep_skew_and_quorum(simulated, world):
    project = simulated("cp-1", "cp-2", "cp-3", "w-1")
    cluster, nodes = project.config["cluster"], project.config["nodes"]
    cluster |= {"version": "1.34.3", "upgrade": {"canaries": ["cp-2"]}}
    assert not any("kube-proxy" in line for line in review_of(project).disruptive)
    world["cp-2"].control_plane = ""  # its API server has just failed, and its Node is still Ready
    assert "the canary control plane does not answer" in project.up(ok=False)
    world["cp-2"].control_plane = "1.33.4"
    project.up()
    assert [name for name, host in world.hosts.items() if host.control_plane == "1.34.3"] == ["cp-2"]
    cluster["upgrade"] = {"canaries": ["cp-2", "w-1"]}
    assert "This would put w-1 on 1.34.3 before cp-1, cp-3" in project.up(ok=False)
    cluster["upgrade"] = {"canaries": ["control-plane"]}
    assert any("kube-proxy" in line for line in review_of(project).disruptive)
    project.up()
    replace = ["--replace", project.urn("Node", "cluster-w-1")]
    assert "cannot join again while it keeps its earlier settings" in project.preview(*replace, ok=False)

    # It fails before anyone has drained it.
    world.power_off("cp-1")
    del cluster["upgrade"]
    nodes["cp-1"]["inMaintenance"] = True
    project.up("--refresh")
    assert (world.cordoned, world["w-1"].kubelet, len(world.members)) == (["cp-1"], "1.34.3", 3)
    cluster["apiServer"] = {"extraArgs": {"v": "2"}}
    assert "while cp-1 is in maintenance" in project.preview(ok=False)
    del cluster["apiServer"]
    world.nodes["cp-1"]["spec"]["unschedulable"] = False
    assert "uncordoned during its maintenance" in project.up("--refresh")
    assert world.cordoned == ["cp-1"]

    # It comes back with a new disk.
    world["cp-1"].wipe()
    world.power_on("cp-1")
    del nodes["cp-1"]["inMaintenance"]
    project.up()
    assert (world["cp-1"].control_plane, world.cordoned, len(world.members)) == ("1.34.3", [], 3)
    project.assert_settled()
