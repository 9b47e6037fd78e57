"""A stack file that has lost a section, against what earlier runs stored."""

import pulumi
import pytest

from slipway.components import own_stack
from slipway.contract import tokens
from slipway.contract.kubeadm import RESTORE_VARIABLE
from tests.support.addressing import POOL, own
from tests.support.mocks import first_preview

NODES = {"a": {"address": "192.0.2.1", "hostGroups": ["master", "worker"]}}
ICP = {"icp": {"image": "ibmcom/icp-inception:3.2.0"}, "nodes": NODES}
STACKS = {"icp": (ICP, tokens.ICP_UNINSTALLER), "cluster": (own(), tokens.CLUSTER)}


@pytest.mark.parametrize("has_outputs", [True, False], ids=["after a success", "after failures alone"])
@pytest.mark.parametrize(("before", "after"), [("icp", "cluster"), ("cluster", "icp")])
def test_the_section_that_built_the_cluster_cannot_be_swapped(before, after, has_outputs, monkeypatch):
    sections, kind = STACKS[before]
    earlier = first_preview(sections)
    assert earlier.of(kind.rpartition(":")[2])
    monkeypatch.setattr(own_stack, "outputs", lambda: earlier.outputs if has_outputs else {})
    monkeypatch.setattr(own_stack, "has_state", lambda: True)
    monkeypatch.setattr(own_stack, "resources", lambda: {"urn": {"type": kind}})
    first_preview(sections)
    with pytest.raises(pulumi.RunError, match=f"without its `{before}` section"):
        first_preview(STACKS[after][0])


def test_a_stack_that_had_a_load_balancer_keeps_the_guard_of_its_addresses(monkeypatch):
    assert not first_preview(own()).of("PodNetwork")
    graph = first_preview(own(loadBalancer=POOL))
    for _ in range(2):
        monkeypatch.setattr(own_stack, "outputs", graph.outputs.copy)
        graph = first_preview(own())
        assert "allocation" not in graph.inputs("PodNetwork", "cluster")


def test_workers_follow_the_control_planes_in_every_run_but_the_one_that_creates_the_cluster(monkeypatch):
    nodes = {f"cp-{n}": {"address": f"192.0.2.{n}", "role": "control-plane"} for n in (1, 2, 3)}
    nodes["w"] = {"address": "192.0.2.9"}

    def followed(**cluster):
        graph = first_preview({"cluster": {"version": "1.34.3", **cluster}, "nodes": nodes})
        assert graph.follows("Node cluster-w", "Cluster cluster")
        return [n for n in (1, 2, 3) if graph.follows("Node cluster-w", f"Node cluster-cp-{n}")]

    assert followed() == []
    assert followed(adopt=True) == followed(postJoinScript="true") == [1, 2, 3]
    with monkeypatch.context() as restoring:
        restoring.setenv(RESTORE_VARIABLE, "archive")
        assert followed() == [1, 2, 3]
    # A first run has failed after it made the Cluster.
    monkeypatch.setattr(own_stack, "has_state", lambda: True)
    monkeypatch.setattr(own_stack, "resources", lambda: {"urn": {"type": tokens.CLUSTER}})
    assert followed() == [1, 2, 3]
