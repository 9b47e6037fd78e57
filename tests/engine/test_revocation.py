"""`cluster.kubeconfigRevision`, on fake hosts."""

import sys

import pyrage
import pytest

from slipway.lab.fakes import plugins as fake_plugins
from slipway.provider.kubeadm.decide.admin_access import GROUP
from tests.provider.kubeadm.authority import fakes
from tests.support.reviews import review_of

# The add-ons of the stack file would ask a real API.
WITH_A_RELEASE = """
import os
import pulumi
from slipway.components import add_ons
from slipway.components.configuration import load_settings
from slipway.components.network import provider
from slipway.components.stack import build

def declare(context, **_):
    if os.environ["RELEASE"]:
        options = provider.options(context.cluster, None)
        context.parts.append(pulumi.CustomResource("kubernetes:helm.sh/v3:Release", "web", {}, options))

add_ons.declare = declare
build(load_settings())
"""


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


@pytest.mark.slow
def test_nothing_is_deleted_with_a_kubeconfig_that_has_ended(simulated, world):
    project = simulated("cp-1", up=False)
    (folder := project.folder / "other-plugins").mkdir()
    fake_plugins.write_launcher(folder, "kubernetes", sys.executable, "-m", "tests.releases.fake_kubernetes")
    project.env |= {"PATH": f"{folder}:{project.env['PATH']}", "RELEASE": "yes"}
    (project.folder / "__main__.py").write_text(WITH_A_RELEASE)
    project.up()
    fakes.teach(world, "cp-1")
    project.config["cluster"] |= {"kubeconfigRevision": 2, "ca": {"revision": 2}}
    project.env["RELEASE"] = ""
    refusal = "raises cluster.kubeconfigRevision and cluster.ca.revision, and removes Kubernetes resources such as web"
    assert refusal in review_of(project).errors[0]

    project.up("--target", project.urn("Cluster", "cluster"), env={"RELEASE": "yes"})  # as a run that fails halfway
    postponed = project.up()
    assert "- Release web" in postponed.changes
    assert "The earlier kubeconfigs still work" in postponed
    assert "The old CAs are still trusted" in postponed
    assert (GROUP in bound(world), "drop cp-1" in world.steps) == (True, False)
    assert project.up("--refresh").changes >= {"~ Revocation cluster", "~ CaRotation cluster"}
    assert (GROUP in bound(world), "drop cp-1" in world.steps) == (False, True)
