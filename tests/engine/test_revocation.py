"""`cluster.kubeconfigRevision`, on fake hosts."""

import pyrage
import pytest

from slipway.provider.kubeadm.decide.admin_access import GROUP


def bound(world):
    return [subject["name"] for subject in world.admins]


@pytest.mark.long
def test_a_revocation_waits_for_the_end_of_a_run_and_outlasts_a_restore_and_a_lower_revision(simulated, world):
    project = simulated("cp-1", version="1.34.1")
    key = pyrage.x25519.Identity.generate()
    (project.folder / "key.txt").write_text(f"{key}\n")
    project.slipway("backup", "old.age", "--recipient", key.to_public())
    assert (bound(world), world.issued_group) == ([GROUP], GROUP)

    project.config["cluster"]["kubeconfigRevision"] = 2
    world.pauses["admin-credentials"] = 3
    project.interrupt_up(lambda: len(bound(world)) > 1)
    world.pauses.clear()
    assert GROUP in bound(world)
    assert project.up("--refresh").changes >= {"~ Cluster cluster", "+ Revocation cluster"}
    revoked = ["kubernetes-admin", world.issued_group]
    assert sorted(bound(world)) == revoked
    assert {event.split()[0] for event in world.events} == {"archive", "admin-credentials"}

    project.config["cluster"]["kubeconfigRevision"] = 1
    world["cp-1"].wipe()
    project.slipway("restore", "old.age", "--identity", "key.txt", "--yes")
    assert sorted(bound(world)) == revoked == ["kubernetes-admin", world.issued_group]
