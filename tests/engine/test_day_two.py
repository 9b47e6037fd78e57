"""Edits to a running cluster: the real engine and provider, on fake hosts."""

import copy

import asyncssh

THREE = ("cp-1", "cp-2", "cp-3")


def test_nodes_come_and_go_alone_and_order_means_nothing(simulated, world):
    project = simulated("cp-1", "w-1", "w-2", "w-3")
    nodes = project.config["nodes"]
    del nodes["w-2"]
    project.config["nodes"] = {"w-4": world.node("w-4"), **dict(reversed(nodes.items()))}
    # A removal in the same run sees the new key.
    world.keys = [asyncssh.generate_private_key("ssh-ed25519")]
    project.config["ssh"] = {"privateKey": project.secret(world.private_key)}
    assert project.up().changes == {
        "~ slipway cluster",
        *(f"{sign} {kind} cluster-{name}" for sign, name in [("+", "w-4"), ("-", "w-2")] for kind in ("Host", "Node")),
    }
    assert {event.split()[1] for event in world.events} == {"w-2", "w-4"}
    assert world.only("drain", "delete-node", "reset") == ["drain w-2", "delete-node w-2", "reset w-2"]


def test_the_first_control_plane_is_replaced_by_joining_and_two_leave_one_at_a_time(simulated, world):
    project = simulated(*THREE, "cp-4", "cp-5")
    kubeconfig = project.outputs()["kubeconfig"]
    project.up("--replace", project.urn("Node", "cluster-cp-1"))
    assert world.only("init", "leave-etcd", "reset", "join") == ["leave-etcd cp-1", "reset cp-1", "join cp-1"]

    world.events.clear()
    world.pauses = {"reset": 0.5}
    del project.config["nodes"]["cp-2"], project.config["nodes"]["cp-4"]
    project.up()
    steps = [event.split() for event in world.only("drain", "leave-etcd", "reset")]
    assert [step for step, _ in steps] == ["drain", "leave-etcd", "reset"] * 2
    assert len({name for _, name in steps[:3]}) == 1
    assert not world.overlapped("reset cp-2", "reset cp-4")
    assert project.outputs()["kubeconfig"] == kubeconfig


def test_a_dead_node_is_reported_then_removed_from_a_survivor(simulated, world):
    project = simulated(*THREE)
    world.power_off("cp-1")
    assert "cp-1 is unreachable" in project.refresh()
    assert len(project.resources("index:Node")) == 3

    healthy = project.config["nodes"].pop("cp-2")
    assert "etcd would lose quorum" in project.up(ok=False)
    assert not world.events
    project.config["nodes"]["cp-2"] = healthy
    del project.config["nodes"]["cp-1"]
    assert "The host of cp-1 was not cleaned" in project.up()
    assert world.events == ["leave-etcd cp-1", "delete-node cp-1"]


def test_a_dead_control_plane_is_swapped_for_a_new_one_in_one_edit(simulated, world):
    project = simulated(*THREE)
    world.power_off("cp-1")
    project.config["nodes"]["cp-1"] = world.node("cp-4")
    assert "+- Node cluster-cp-1" in project.up().changes
    assert world.only("init", "leave-etcd", "join") == ["leave-etcd cp-1", "join cp-4"]


def test_another_way_in_must_lead_to_the_same_machine(simulated, world):
    project = simulated("cp-1", "w-1")
    node = project.config["nodes"]["w-1"]
    stranger = world["stranger"]
    stranger.key = world["w-1"].key  # as when two machines were cloned from one image
    world.power_off("stranger")
    world.power_on("stranger")
    own_port, node["ssh"]["port"] = node["ssh"]["port"], stranger.port
    assert "this is not the machine that" in project.up(ok=False)

    node["ssh"] = {"port": own_port, "user": "ops", "bastion": f"127.0.0.1:{stranger.port}"}
    assert project.up().changes == {"~ Host cluster-w-1"}
    assert world["w-1"].user == "ops"
    assert not world.events


def test_an_upgrade_fetches_first_goes_in_batches_stops_at_a_failure_and_resumes(simulated, world):
    workers = ["w-1", "w-2", "w-3", "w-4", "w-5"]
    project = simulated(*THREE, *workers, upgrade={"maxUnavailable": 2})
    project.config["cluster"]["version"] = "1.34.3"
    preview = project.preview("--diff")
    assert preview.text.count('~ version: "1.33.4" => "1.34.3"') == 8 + 1 + 8 + 1  # hosts, cluster, nodes, enforcer
    assert len(preview.text.splitlines()) < 140
    assert "bash" not in preview

    world.pauses = {"upgrade": 0.3, "kubelet": 0.5}
    world.faults = {f"kubelet {name}": lambda _: "error: the kubelet does not start" for name in workers}
    assert "was left as it is" in project.up(ok=False)
    kinds = [event.split()[0] for event in world.only("images", "archive", "upgrade")]
    assert kinds[:10] == ["images"] * 8 + ["archive", "upgrade"]
    restarted = [event.split()[1] for event in world.only("kubelet")]
    assert sorted(restarted[:3]) == list(THREE)
    assert len(restarted) == 5
    assert world.only("kubelet", "wait-healthy")[:6] == [
        f"{step} {n}" for n in restarted[:3] for step in ("kubelet", "wait-healthy")
    ]
    assert not any(world.overlapped(f"upgrade {one}", f"upgrade {other}") for one in THREE for other in THREE)

    project.config["cluster"]["version"] = "1.35.0"
    assert "from 1.33.4 to 1.35.0, which skips a minor" in project.preview(ok=False)

    project.config["cluster"]["version"] = "1.34.3"
    world.faults = {}
    world.events.clear()
    project.up()
    assert sorted(world.only("kubelet")) == [f"kubelet {name}" for name in workers]
    assert world.most_drained == 2
    assert not world.cordoned
    project.assert_settled()


def test_an_upgrade_that_would_leave_anothers_node_too_far_behind_changes_nothing(simulated, world):
    project = simulated("cp-1")
    stranger = world.nodes["burst-1"] = copy.deepcopy(world.nodes["cp-1"])
    stranger["metadata"] = {"name": "burst-1", "labels": {}, "resourceVersion": "1"}
    stranger["status"]["nodeInfo"]["kubeletVersion"] = "v1.30.9"
    project.config["cluster"]["version"] = "1.34.3"
    assert "would leave behind burst-1 (1.30.9)" in project.up(ok=False)
    assert world.only("archive", "upload-config", "upgrade", "kubelet") == []


def test_an_upgrade_can_be_taken_back_before_it_begins_and_goes_on_without_nodes_that_die_in_it(simulated, world):
    project = simulated(*THREE, "w-1", "w-2")
    cluster = project.config["cluster"]
    world.faults = {f"upgrade {name}": lambda _: "error: preflight" for name in THREE}
    bad = {"version": "1.34.3", "scheduler": {"extraArgs": {"bad": "flag"}}, "uncheckedKeys": ["bad"]}
    project.config["cluster"] = cluster | bad
    assert "This takes etcd from 3.5 to 3.6" in project.up(ok=False)
    world.events.clear()
    project.config["cluster"] = cluster
    project.up()
    assert len(world.only("upload-config")) == 1

    world.faults = {f"kubelet {name}": lambda _: "error: it does not start" for name in THREE}
    cluster["version"] = "1.34.3"
    project.up(ok=False)
    world.faults = {}
    for name in (world.only("kubelet")[0].split()[1], "w-2"):
        world.power_off(name)
        del project.config["nodes"][name]
    project.config["nodes"]["cp-4"] = world.node("cp-4")
    project.up()
    assert {name: world[name].kubelet for name in world.nodes} == dict.fromkeys(project.config["nodes"], "1.34.3")
    assert len(world.members) == 3


def test_settings_roll_one_node_at_a_time_and_a_node_that_they_broke_is_repaired_first(simulated, world):
    project = simulated("cp-1", "w-1", "w-2", "w-3", upgrade={"maxUnavailable": "100%"})
    project.env["SLIPWAY_TIMEOUT_SCALE"] = "0.1"
    project.config["cluster"]["kubelet"] = {"config": {"maxPods": 50}}
    world.faults = {f"kubelet w-{number}": lambda _: "error: the kubelet does not start" for number in "123"}
    project.up(ok=False)
    control_plane, broken = world.only("kubelet")
    world.nodes[broken.split()[1]]["status"]["conditions"][0] |= {"status": "False", "message": "it is down"}

    world.faults, world.pauses = {}, {"kubelet": 0.5}
    world.events.clear()
    project.config["cluster"]["kubelet"] = {"config": {"maxPods": 60}}
    project.up()
    restarts = world.only("kubelet")
    assert (restarts[:2], len(restarts)) == ([control_plane, broken], 4)
    assert not any(world.overlapped(one, other) for one in restarts for other in restarts)
    assert not world.only("drain")


def test_a_run_inside_the_window_renews_the_kubeconfig_and_nothing_else(simulated, world):
    project = simulated("cp-1", certificates={"validity": "1h", "renewBefore": "59m59s"})
    earlier = project.outputs()
    assert project.up().changes == {"~ Cluster cluster"}
    assert world.events == ["admin-credentials cp-1"]
    assert project.outputs()["kubeconfig"] != earlier["kubeconfig"]
    assert project.outputs()["certificatesExpire"] > earlier["certificatesExpire"]


def test_refresh_finds_a_wiped_control_plane_which_rejoins_but_never_founds_anew(simulated, world):
    project = simulated(*THREE)
    world["cp-1"].wipe()
    assert "cp-1 has drifted: the host was wiped" in project.refresh()
    assert project.up().changes == {"~ Host cluster-cp-1", "~ Node cluster-cp-1"}
    assert world.only("init", "leave-etcd", "join") == ["leave-etcd cp-1", "join cp-1"]

    for name in THREE:
        world[name].wipe()
    assert "no control plane answers" in project.up("--refresh", ok=False)
    assert project.resources("index:Cluster")
    assert not world.only("init")
