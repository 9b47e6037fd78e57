"""A rotation of the CAs on the real engine, with fake hosts."""

import base64

import pytest

from tests.provider.kubeadm.authority import fakes
from tests.support import discovered
from tests.support.project import Project
from tests.support.reviews import review_of

SERVERS = ["cp-1", "cp-2", "cp-3"]


def each(step, *names):
    return [f"{step} {name}" for name in names]


@pytest.mark.long
def test_a_run_that_fails_while_it_drops_the_old_ca_has_stored_the_new_kubeconfig(simulated, world):
    project = simulated("cp-1", "w-1")
    fakes.teach(world, "cp-1", "w-1")
    project.config["cluster"]["ca"] = {"revision": 2}
    world.faults["forget-next-keys cp-1"] = lambda _: "error: cut off"
    project.up(ok=False)
    assert project.resources("index:Cluster")[0]["outputs"]["caRevision"] == 2
    world.faults.clear()
    assert project.up().changes == {"+ CaRotation cluster"}
    both = "cp-1", "w-1"
    assert world.steps == [
        *each("trust", *both),
        "sign cp-1",
        "issue cp-1",
        *each("renew", *both),
        *each("drop", *both),
    ]
    assert base64.b64encode(world.authority.encode()).decode() in project.outputs()["kubeconfig"]


@pytest.mark.slow
def test_a_killed_rotation_is_not_taken_back_and_ends_without_the_hosts_that_began_it(simulated, world):
    project = simulated("cp-1")
    fakes.teach(world, "cp-1")
    cluster = project.config["cluster"]
    cluster["ca"] = {"revision": 2}
    world.pauses["rotate-control-plane"] = 2
    project.interrupt_up(lambda: "trust cp-1" in world.steps)
    world.pauses.clear()
    cluster |= {"ca": {"revision": 1}, "apiServer": {"extraArgs": {"v": "3"}}}
    assert "a rotation of the CAs has begun, and cluster.ca.revision is 1" in project.up(ok=False)

    cluster["ca"]["revision"] = 2
    del cluster["apiServer"]
    project.up("--target", project.urn("Cluster", "cluster"))
    assert world.authority.count("BEGIN") == 2
    world["cp-1"].next_keys = {}  # as on a control plane that has joined since
    project.up()
    assert world.authority == world.signing.authority
    assert len(world.handed_out) == 1


@pytest.mark.slow
def test_a_loss_of_state_starts_no_rotation(simulated, world, tmp_path):
    discovered.teach(world, "cp-1")
    lost = simulated("cp-1", network="none", serviceCidr="10.96.0.0/12")
    fakes.teach(world, "cp-1")
    lost.config["cluster"]["ca"] = {"revision": 2}
    lost.up()
    world.steps.clear()
    world["cp-1"].tells = {"authority": world.authority}
    project = Project(tmp_path / "again")
    (project.home / "key").write_text(world.private_key)
    project.config = lost.config
    project.config["cluster"]["adopt"] = True
    project.up()
    project.assert_settled()
    assert not world.steps


@pytest.mark.slow
def test_it_is_due_after_an_unwiped_removal_and_resumes_in_order(simulated, world):
    project = simulated(*SERVERS, "cp-4", "w-1", "w-2")
    fakes.teach(world, *SERVERS, "w-1", "w-2")
    cluster, nodes = project.config["cluster"], project.config["nodes"]
    world.power_off("cp-4")
    del nodes["cp-4"]
    cluster["ca"] = {"revision": 2}
    assert "Remove or replace nodes in one run, and raise cluster.ca.revision in the next" in project.preview(ok=False)
    del cluster["ca"]
    nodes["w-2"]["inMaintenance"] = True
    assert "Set cluster.ca.revision to 2" in project.up()
    world.power_off("w-2")

    cluster |= {"ca": {"revision": 2}, "version": "1.34.3"}
    review = review_of(project)
    assert "Rotates the CAs and the service-account key." in review.verdict
    assert any("evicted once" in text for text in review.disruptive)
    assert not review.destructive

    # The Nodes are upgraded all the same, since they may have to repair what the rotation waits for.
    world.faults["rotate-control-plane cp-2"] = lambda values: f"error: no room for {values['contents'][1]}"
    failure = project.up(ok=False)
    assert "no room for [secret]" in failure
    assert (world.steps, world["w-1"].kubelet) == (["trust cp-1"], "1.34.3")
    status = project.slipway("status", ok=None)
    assert "has not finished" in status
    assert "cp-4 left the control plane without being wiped" in status
    cluster["ca"]["revision"] = 1
    assert "cannot go back from 2 to 1" in project.preview(ok=False)

    cluster["ca"]["revision"] = 2
    world.faults = {"forget-next-keys cp-2": lambda _: "error: cut off"}
    project.up(ok=False)
    world.faults.clear()
    assert "Finishes the rotation of the CAs." in review_of(project).verdict
    world.power_on("w-2")
    del nodes["w-2"]["inMaintenance"]
    world.events.clear()
    project.up()
    assert world.steps == [
        *each("trust", *SERVERS, "w-1"),
        *each("sign", *SERVERS),
        *each("issue", *SERVERS),
        *each("renew", *SERVERS, "w-1"),
        *each("drop", *SERVERS, "w-1"),
        *each("trust", "w-2"),
        *each("renew", "w-2"),
        *each("drop", "w-2"),
    ]
    assert world.only("replace-authority", "bootstrap-kubelet") == ["replace-authority w-2", "bootstrap-kubelet w-2"]
    assert not [pair for pair in world.overlaps if all("rotate-control-plane" in event for event in pair)]
    (key,) = world.handed_out
    assert key.splitlines()[1] not in project.stored_text()
    encoded = base64.b64encode(world.authority.encode()).decode()
    assert encoded in project.outputs()["kubeconfig"]
    assert encoded in world.config_maps["configmap/cluster-info"]["data"]["kubeconfig"]
    assert "rotation" not in project.slipway("status", ok=None)
    project.assert_settled()
