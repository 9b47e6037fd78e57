import pytest

from slipway.provider.kubeadm.decide import dns
from slipway.provider.kubeadm.decide.dns import Pod
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts

A, B = Pod("a", "cp-1", ready=True), Pod("b", "cp-1", ready=True)
CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}


@pytest.mark.parametrize(
    ("placed", "other", "moved"),
    [
        ([A, B], {"ready": True}, "b"),
        ([A._replace(ready=False), B], {"ready": True}, "a"),
        ([A._replace(ready=False), B._replace(ready=False)], {"ready": True}, "b"),
        ([A, B, Pod("c", "third", ready=True)], {"ready": True}, "b"),
        ([A, B], {"ready": True, "taints": (CONTROL_PLANE,)}, "b"),
        ([A, B, Pod("c", "", ready=False)], {"ready": True}, None),
        ([A, B], {"ready": False}, None),
        ([A, B], {"ready": True, "cordoned": True}, None),
        ([A, B], {"ready": True, "taints": ({"key": "db", "effect": "NoSchedule"},)}, None),
        ([A, B._replace(node="other")], {"ready": True}, None),
        ([A], {"ready": True}, None),
    ],
)
def test_one_of_two_pods_on_a_node_moves_if_it_has_somewhere_to_go(placed, other, moved):
    nodes = {"cp-1": NodeFacts("cp-1", ready=True), "other": NodeFacts("other", **other)}
    assert dns.pod_to_move(placed, nodes) == moved


def test_a_pod_that_is_starting_counts_and_one_that_is_ending_does_not():
    def pod(name, ready, **metadata):
        status = {"conditions": [{"type": "Ready", "status": ready}]}
        return {"metadata": {"name": name, **metadata}, "spec": {"nodeName": "cp-1"}, "status": status}

    pods = [pod("a", "True"), pod("b", "False"), pod("c", "True", deletionTimestamp="now")]
    assert dns.pods(pods) == [A, B._replace(ready=False)]
