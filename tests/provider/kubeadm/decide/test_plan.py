import json

import pytest

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.decide import labels_taints, plan
from slipway.settings.versions import Version
from tests.provider.cases import joined_host, members, node, node_spec

OLD = Version(1, 33, 4)
BLANK = {"marker": {"phase": ""}, "remnants": ()}


@pytest.mark.parametrize(
    ("role", "host", "seen_node", "etcd", "expected"),
    [
        ("worker", {}, {}, "", ""),
        ("worker", BLANK, None, "", "JOIN"),
        ("worker", BLANK, {}, "", "FORGET_NODE JOIN"),
        ("worker", {}, None, "", "RESET JOIN"),
        ("worker", {"marker": {"phase": "joining"}}, {}, "", "FORGET_NODE RESET JOIN"),
        ("worker", {"marker": {"place": "elsewhere"}}, None, "", "RESET JOIN"),
        ("worker", {"kubelet": OLD}, {"version": OLD}, "", "UPGRADE"),
        ("worker", {}, {"version": OLD}, "", "UPGRADE"),
        ("worker", {"kubelet": Version(1, 35, 0)}, {}, "", "DRAIN FORGET_NODE RESET JOIN"),
        ("worker", {"marker": {"applied": "unfinished"}}, {}, "", "RECONFIGURE"),
        ("worker", {"active": frozenset()}, {}, "", "RECONFIGURE"),
        ("control-plane", {"marker": {"phase": "founded"}}, {}, "h", ""),
        ("control-plane", {}, None, "h", "REGISTER"),
        ("control-plane", {"control_plane": OLD}, {}, "hhh", "UPGRADE"),
        ("control-plane", BLANK, {}, "dhh", "LEAVE_ETCD FORGET_NODE JOIN"),
        ("control-plane", {"marker": {"phase": "joining"}}, None, "lh", "LEAVE_ETCD RESET JOIN"),
        ("control-plane", {}, {}, "", "DRAIN FORGET_NODE RESET JOIN"),
    ],
)
def test_steps_follow_from_facts(role, host, seen_node, etcd, expected):
    spec = node_spec(role)
    seen = plan.ObservedState(
        joined_host(spec, **host), None if seen_node is None else node(**seen_node), members(etcd)
    )
    assert " ".join(step.name for step in plan.steps(spec, seen)) == expected


@pytest.mark.parametrize(
    ("host", "seen_node", "refusal"),
    [
        ({"marker": {"cluster": "other"}}, {}, "not prepared for this node"),
        (BLANK, {"address": "192.0.2.99"}, "another node of this name"),
        ({"control_plane": Version(1, 35, 0)}, {}, "Cannot downgrade"),
    ],
)
def test_some_facts_allow_no_plan(host, seen_node, refusal):
    spec = node_spec("control-plane")
    with pytest.raises(SlipwayError, match=refusal):
        plan.steps(spec, plan.ObservedState(joined_host(spec, **host), node(**seen_node), members("h")))


@pytest.mark.parametrize(
    ("host", "etcd", "refusal"),
    [
        ({}, "", "only control plane that serves"),
        ({"marker": {"applied": "old"}}, "hhh", "only API server that answers"),
    ],
)
def test_the_last_control_plane_that_serves_is_neither_reset_nor_restarted(host, etcd, refusal):
    spec = node_spec("control-plane")
    with pytest.raises(SlipwayError, match=refusal):
        plan.steps(spec, plan.ObservedState(joined_host(spec, **host), node(), members(etcd), serves_alone=True))


@pytest.mark.parametrize(
    ("settings", "restarts"),
    [
        ({"kubelet": {"config": {"maxPods": 9}}}, {"worker", "control-plane"}),
        ({"proxy": {"http": "http://proxy.example.net"}}, {"worker", "control-plane"}),
        ({"apiServer": {"extraArgs": {"v": 2}}}, {"control-plane"}),
        ({"apiPort": 6443, "kubelet": {}, "protect": True, "upgrade": {"maxUnavailable": 3}}, set()),
    ],
)
def test_only_settings_that_need_it_restart_a_node(settings, restarts):
    def digests(settings):
        return {
            role: plan.applied(node_spec(settings=settings).settings, role, None)
            for role in ("worker", "control-plane")
        }

    assert {role for role, digest in digests(settings).items() if digest != digests({})[role]} == restarts


@pytest.mark.parametrize(
    ("marker", "annotations", "drift"),
    [
        ({}, {}, []),
        ({"applied": "unfinished"}, {}, ["its last update did not finish"]),
        ({}, {labels_taints.CORDONED: "true"}, ["its last update did not finish"]),
    ],
)
def test_a_refresh_reports_a_turn_that_was_interrupted(marker, annotations, drift):
    spec = node_spec()
    assert plan.drift(spec, plan.ObservedState(joined_host(spec, marker), node(annotations=annotations))) == drift


def test_only_our_own_labels_and_taints_are_removed():
    owned = json.dumps({"labels": ["old", "rack"], "taints": ["old:NoSchedule"]})
    theirs = {"key": "theirs", "effect": "NoExecute", "timeAdded": "then"}
    seen = node(
        labels={"old": "1", "rack": "a", "theirs": "1"},
        taints=({"key": "old", "effect": "NoSchedule"}, theirs),
        annotations={labels_taints.OWNED: owned},
        resource_version="7",
    )
    patch = labels_taints.patch(seen, labels_taints.wanted(node_spec(labels={"rack": "b"}, taints=["db=x:NoSchedule"])))
    assert patch["metadata"]["labels"] == {"old": None, "rack": "b"}
    assert patch["metadata"]["resourceVersion"] == "7"
    assert patch["spec"]["taints"] == [theirs, {"key": "db", "value": "x", "effect": "NoSchedule"}]


def test_a_schedulable_control_plane_loses_what_kubeadm_put_on_it():
    role, excluded = "node-role.kubernetes.io/control-plane", "node.kubernetes.io/exclude-from-external-load-balancers"
    seen = node(labels={role: "", excluded: ""}, taints=({"key": role, "effect": "NoSchedule"},))
    wanted = labels_taints.wanted(node_spec("control-plane", schedulable=True))
    patch = labels_taints.patch(seen, wanted)
    assert (patch["metadata"]["labels"], patch["spec"]["taints"]) == ({excluded: None}, [])
    assert labels_taints.patch(node(labels={role: ""}, annotations=patch["metadata"]["annotations"]), wanted) is None


@pytest.mark.parametrize(
    ("step", "is_outdated", "loses_containers", "drains"),
    [
        ("RECONFIGURE", False, False, False),
        ("RECONFIGURE", False, True, True),
        ("CONFIGURE_CONTAINERD", False, False, False),
        ("UPGRADE", True, False, True),
        ("SWITCH_CONTAINERD", False, False, True),
        ("PATCH", False, False, True),
    ],
)
def test_which_rolling_updates_drain(step, is_outdated, loses_containers, drains):
    spec = node_spec("worker")
    running = [OLD if is_outdated else Version.parse(spec.version)]
    assert plan.needs_drain(spec, [plan.Step[step]], running, loses_containers=loses_containers) == drains
