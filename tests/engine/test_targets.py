"""`--target` and `--replace` keep the rules that edits keep: the real engine and provider, on fake hosts."""

import re

from tests.support.reviews import review_of

THREE = ("cp-1", "cp-2", "cp-3")


def flags(project, option, *resources):
    """Each resource is such as `Node w-1`, or `Cluster`."""
    names = (f"{resource} ".split(" ")[:2] for resource in resources)
    return [word for kind, node in names for word in (option, project.urn(kind, f"cluster-{node}".rstrip("-")))]


def test_a_canary_needs_the_cluster_and_then_really_gets_the_setting(simulated, world):
    project = simulated("cp-1", "w-1", "w-2")
    project.config["cluster"]["kubelet"] = {"config": {"maxPods": 90}}
    canary = flags(project, "--target", "Node w-1")
    refusal = project.up(*canary, ok=False)
    assert "depends on resources that this run leaves out" in refusal
    assert not world.events

    project.up(*canary, *(f"--target={urn}" for urn in re.findall(r"--target '(\S+)'", refusal.text)))
    assert [world[name].max_pods for name in ("w-1", "w-2")] == [90, None]
    project.up()
    assert {host.max_pods for host in world.hosts.values()} == {90}


def test_no_worker_passes_its_control_planes_and_one_that_has_is_drained_and_reviewed_as_a_reset(simulated, world):
    project = simulated("cp-1", "w-1")
    project.config["cluster"]["version"] = "1.34.3"
    assert "Node::*-cp-1" in project.preview(*flags(project, "--target", "Host w-1", "Node w-1"), ok=False)

    # Upgraded by hand, and so unknown to the preview of a label.
    project.config["cluster"]["version"] = "1.33.4"
    project.config["nodes"]["w-1"]["labels"] = {"a": "b"}
    world["w-1"].do_kubelet("1.34.3")
    assert "which this run's preview did not show" in project.up(ok=False)
    assert not world.events
    review = review_of(project)
    assert review.destructive == ("Resets the host of w-1, with the data that pods keep there.",)
    assert "pgrade" not in " ".join(review.verdict)
    project.up()
    assert world.only("drain", "delete-node", "reset", "join") == [
        "drain w-1",
        "delete-node w-1",
        "reset w-1",
        "join w-1",
    ]


def test_several_replaced_control_planes_are_refused_and_without_a_preview_go_one_at_a_time(simulated, world):
    project = simulated(*THREE)
    every = flags(project, "--replace", *(f"Node {name}" for name in THREE))
    assert "Replace one control plane in each run" in project.preview(*every[:4], ok=False)
    assert not world.events

    project.up(*every)
    assert [event.split()[0] for event in world.only("leave-etcd", "join")] == ["leave-etcd", "join"] * 3
    assert len(world.members) == 3


def test_a_run_that_leaves_out_a_new_node_is_refused_before_pulumi_damages_its_state(simulated, world):
    project = simulated("cp-1", "w-1")
    project.config["nodes"]["cp-2"] = world.node("cp-2")
    assert "Host::*-cp-2" in project.up(*flags(project, "--target", "Cluster"), ok=False)
    others = (*flags(project, "--target", "Cluster", "Host w-1", "Node w-1"), "--target=**:index:Host::*-cp-2")
    assert "Node::*-cp-2" in project.up(*others, ok=False)
    project.up()
    assert len(world.members) == 2


def test_a_setting_that_only_the_clusters_canary_got_is_taken_back_by_its_node(simulated, world):
    project = simulated("cp-1", "w-1")
    project.config["cluster"] |= {"kubelet": {"config": {"maxPods": 90}}, "apiServer": {"extraArgs": {"v": "3"}}}
    project.up(*flags(project, "--target", "Cluster"))
    assert world["cp-1"].max_pods == 90
    del project.config["cluster"]["kubelet"], project.config["cluster"]["apiServer"]
    assert re.search("Node.* cluster-cp-1 +update", project.preview().text)
    project.up()
    assert world["cp-1"].max_pods is None
