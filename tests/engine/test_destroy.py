"""No edit and no fault of this computer costs a cluster: the real engine and provider, on fake hosts."""

import re

from tests.support.project import ROOT
from tests.support.reviews import review_of

ICP = {
    "icp": {"image": "ibmcom/icp-inception:3.2.0"},
    "nodes": {"a": {"address": "192.0.2.1", "hostGroups": ["master"]}, "b": {"address": "192.0.2.2"}},
}


def ours(project):
    return {each["urn"] for each in project.resources() if each["type"].startswith("slipway:") and each["custom"]}


def test_a_cluster_is_protected_by_default_and_the_refusal_says_how_to_destroy_it(simulated, world):
    project = simulated("cp-1", "w-1", "w-2", protect=None)
    state = ours(project)
    assert "cluster.protect (to destroy, set it to false and run pulumi up)" in project.destroy(ok=False)
    # The Cluster depends on every Host, so this would take all of it.
    assert "protect" in project.destroy("--target", project.urn("Host", "cluster-w-2"), "--target-dependents", ok=False)
    assert (world.events, ours(project)) == ([], state)

    del project.config["nodes"]["w-2"]
    project.config["cluster"]["protect"] = False
    project.up()
    assert "w-2" not in world.nodes
    world.events.clear()
    world.power_off("cp-1")
    assert "The host of cp-1 was not cleaned" in project.destroy()
    assert world.events == ["reset w-1", "release w-1"]


def test_a_swapped_section_is_refused_and_the_cluster_can_be_handed_over(simulated, world):
    project = simulated("cp-1", "w-1")
    (project.folder / "kc").write_text(project.outputs()["kubeconfig"])
    project.config = {"kubeconfig": {"file": "kc"}}
    assert "without its `cluster` section" in project.up(ok=False)
    project.config = ICP
    review = review_of(project)
    assert (review.outcome, "without its `cluster` section" in review.errors[0]) == ("refused", True), review

    (command,) = re.findall("^pulumi state delete .*", (ROOT / "docs/how-to/destroy.md").read_text(), re.MULTILINE)
    project.run("sh", "-c", f"{command} --yes")
    assert "without its `cluster` section" not in project.preview(ok=None)
    assert not ours(project)
    assert not world.events


def test_a_destroy_that_cannot_reset_the_hosts_fails_and_keeps_all_state(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    project.config["ssh"]["bastion"] = f"127.0.0.1:{world['jump'].port}"
    project.up()
    world.events.clear()
    state = ours(project)

    world.power_off("jump")
    assert "cannot reach the bastion" in project.destroy(ok=False)
    world.power_on("jump")
    world.cut_off("w-1")
    assert "w-1 still reports to the cluster" in project.destroy(ok=False)
    world.power_on("w-1")
    world.cut_off("cp-1")
    assert "w-1 still reaches the API" in project.destroy(ok=False)
    world.cut_off("w-1")
    assert "no host answers" in project.destroy(ok=False)
    assert ours(project) == state

    world.power_on("cp-1")
    del project.config["nodes"]["w-1"]
    assert "w-1 still reports to the cluster" in project.up(ok=False)
    assert not world.events
    world.power_on("w-1")
    world["cp-1"].sudo = False
    assert "power it off and run this again" in project.destroy(ok=False)
    assert project.resources("index:Cluster")


def test_a_swapped_section_is_refused_after_a_first_run_that_failed(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    world.faults["join w-1"] = lambda _: "error: the join failed"
    project.up(ok=False)
    assert project.resources("index:Cluster")
    assert not project.outputs()
    project.config = ICP
    assert "without its `cluster` section" in project.preview(ok=False)


def test_a_destroy_of_hosts_without_a_cluster_keeps_its_state_if_none_answers(simulated, world):
    project = simulated("cp-1", "w-1", up=False)
    world.faults["init cp-1"] = lambda _: "error: the init failed"
    project.up(ok=False)
    assert not project.resources("index:Cluster")
    world.cut_off("cp-1")
    world.cut_off("w-1")
    assert "no host answers" in project.destroy(ok=False)
    assert len(project.resources("index:Host")) == 2
    world.power_on("cp-1")
    project.destroy()
    assert (ours(project), world["cp-1"].stamp) == (set(), {})


def test_a_destroy_resets_a_node_that_the_cluster_no_longer_lists(simulated, world):
    project = simulated("cp-1", "w-1")
    del project.config["nodes"]["w-1"]
    project.up("--target", project.urn("Cluster", "cluster"), ok=None)  # Pulumi 3.125 stores the roster, and then fails
    assert list(project.resources("index:Cluster")[0]["inputs"]["roster"]) == ["cp-1"]
    project.destroy()
    assert (world["w-1"].kubelet, world["w-1"].stamp) == (None, {})
