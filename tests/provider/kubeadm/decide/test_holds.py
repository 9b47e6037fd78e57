"""What is refused while nodes are in maintenance or wait for canaries."""

import pytest

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.decide import holds
from slipway.provider.kubeadm.decide.update_validation import NodeIdentity
from slipway.settings.core import loader

NAMES = ("cp-1", "cp-2", "cp-3", "w-1", "w-2")
OLD = {"version": "1.33.4", "settings": {}}
UPGRADE = OLD | {"version": "1.34.3"}
FLAG = OLD | {"settings": {"apiServer": {"extraArgs": {"v": "2"}}}}
KUBELET = OLD | {"settings": {"kubelet": {"config": {"maxPods": 9}}}}
ROTATION = OLD | {"settings": {"encryption": {"keyRevision": 2}}}


def roster(canaries=NAMES, away=(), names=NAMES):
    return {
        name: NodeIdentity(name.startswith("cp"), name, in_maintenance=name in away, held_back=name not in canaries)
        for name in names
    }


def refusal(check, *arguments):
    try:
        check(*arguments)
    except SlipwayError as error:
        return error.cause
    return ""


@pytest.mark.parametrize(
    ("news", "after", "expected"),
    [
        (UPGRADE, roster(["cp-2"]), ""),
        (UPGRADE, roster(NAMES[:4]), ""),
        (UPGRADE, roster(away=["w-1"]), ""),
        (KUBELET, roster(["w-1"], away=["cp-1"]), ""),
        (OLD, roster(names=NAMES[1:]), ""),
        (UPGRADE, roster(["w-1"]), "begins on a control plane"),
        (FLAG, roster(["w-1"]), "begins on a control plane"),
        (UPGRADE, roster(["cp-1", "w-1"]), "would put w-1 on 1.34.3 before cp-2, cp-3"),
        (UPGRADE, roster(away=["cp-3"]), "while cp-3 is in maintenance"),
        (ROTATION, roster(away=["cp-3"]), "while cp-3 is in maintenance"),
        (OLD, roster(away=["cp-3"], names=NAMES[1:]), "membership of cp-1 while cp-3 is in maintenance"),
    ],
)
def test_edits_of_the_cluster(news, after, expected):
    cause = refusal(holds.check_cluster, OLD, news, roster(), after, holds.Versions())
    assert expected in cause if expected else not cause


@pytest.mark.parametrize(
    ("name", "olds", "news", "versions", "expected"),
    [
        ("w-1", OLD, OLD, {"cluster": "1.34.3"}, ""),
        ("w-1", OLD, KUBELET, {}, ""),
        ("w-1", OLD, OLD, {"cluster": "1.35.0"}, "leave w-1 on 1.33.4"),
        ("w-1", OLD, UPGRADE, {"control_planes": {"cp-2": "1.33.4"}}, "before cp-2"),
        ("w-9", {}, UPGRADE, {"control_planes": {"cp-2": "1.33.4"}}, "before cp-2"),
        ("cp-1", OLD, OLD, {"cluster": "1.34.3", "applies_kube_proxy": True}, "would upgrade kube-proxy"),
        ("cp-1", OLD, KUBELET, {}, "restart cp-1 while cp-3 is in maintenance"),
    ],
)
def test_edits_of_a_node(name, olds, news, versions, expected):
    news = news | {"name": name, "role": "control-plane" if name.startswith("cp") else "worker"}
    cause = refusal(holds.check_node, olds, news, roster(away=["cp-3"]), holds.Versions(**versions))
    assert expected in cause if expected else not cause


def test_a_restore_holds_nothing_back():
    assert not refusal(holds.check_restore, roster(away=["w-1"]))
    assert refusal(holds.check_restore, roster(["cp-1"]))
    assert refusal(holds.check_restore, roster(away=["cp-1"]))


@pytest.mark.parametrize(
    ("names", "away", "canaries", "expected"),
    [
        (NAMES, ["cp-1", "w-1", "w-2"], ["worker", "cp-2"], ""),
        (NAMES, [], ["control-planes"], "did you mean control-plane?"),
        (NAMES, ["cp-1", "cp-2"], [], "nodes.cp-2.inMaintenance: another control plane is in maintenance"),
        (NAMES[2:], ["cp-3"], [], "nodes.cp-3.inMaintenance: etcd has no quorum without"),
    ],
)
def test_validation_of_the_stack_file(names, away, canaries, expected):
    nodes = {
        name: {"role": "control-plane" if name.startswith("cp") else "worker", "inMaintenance": name in away}
        for name in names
    }
    errors = loader.read(
        {"lab": {}, "cluster": {"endpoint": "api.test", "upgrade": {"canaries": canaries}}, "nodes": nodes}
    ).errors
    assert [expected in str(error) for error in errors] == [True] * bool(expected)
