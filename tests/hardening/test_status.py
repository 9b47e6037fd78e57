"""What `slipway status` says of kubelets' serving certificates."""

import pytest

from slipway.provider.kubeadm.observe.kubelet_facts import Served
from slipway.provider.kubeadm.status import api_facts
from tests.provider.kubeadm.status.test_checks import JUST_NOW, Cluster


def request(minute, certificate=""):
    created = {"creationTimestamp": f"2027-01-01T11:{minute}:00Z"}
    return {"metadata": created, "spec": {"username": "system:node:w-1"}, "status": {"certificate": certificate}}


def findings(served, *requests, hardened=True, verifies=True, name="w-1"):
    cluster = Cluster()
    cluster.settings["hardened"] = hardened
    cluster.node(name, created=JUST_NOW)
    cluster.facts("cp-1", verifies_kubelets=verifies)
    cluster.seen["kubelets"] = {name: served}
    cluster.objects[api_facts.KUBELET_REQUESTS] = {"items": list(requests)}
    return [f"{each.severity}: {each.cause}. {each.remedy}" for each in cluster.report().findings]


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (lambda: findings(Served.NOTHING), "problem: the kubelet of w-1 has no serving certificate"),
        (lambda: findings(Served.NOTHING), "`slipway logs cp-1 slipway-approve-kubelets` says why"),
        (lambda: findings(Served.NOTHING, hardened=None, verifies=False), "`kubectl certificate approve`"),
        (lambda: findings(Served.NOTHING, name="pool-a"), "warning: the kubelet of pool-a has no serving certificate"),
        (lambda: findings(Served.UNTRUSTED), "problem: the API servers refuse the certificate of w-1's kubelet"),
        (lambda: findings(Served.UNTRUSTED, verifies=False), "warning: the API servers verify no kubelet yet"),
        (
            lambda: findings(Served.TRUSTED, request(45, "x"), request(50)),
            "warning: the kubelet of w-1 waits for a new",
        ),
    ],
)
def test_a_kubelet_without_a_good_certificate_is_named(found, words):
    (finding,) = found()
    assert words in finding


def test_no_false_alarm():
    assert findings(Served.UNTRUSTED, hardened=None, verifies=False) == []
    assert findings(Served.TRUSTED, request(50), request(55, "x")) == findings(Served.TRUSTED, request(10)) == []
    assert findings(Served(28)) == []
