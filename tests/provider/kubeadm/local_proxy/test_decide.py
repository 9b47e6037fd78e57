"""Which edits of a running cluster the local proxy allows, and where they leave the kubeconfig."""

import pytest

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.decide import plan
from slipway.provider.kubeadm.decide.preflight import inspection
from slipway.provider.kubeadm.local_proxy import decide
from tests.provider.cases import ADDRESS, blank_host, host_spec, joined_host, node, node_spec


def inputs(*numbers, on=True, away=(), settings=None, **more):
    roster = {
        f"cp-{n}": {"role": "control-plane", "privateAddress": f"192.0.2.{n}", "inMaintenance": n in away}
        for n in numbers
    }
    return {"settings": {"localProxy": on, **(settings or {})}, "roster": roster, **more}


@pytest.mark.parametrize(
    ("news", "candidates"),
    [
        (inputs(1, 2, 3, 4), []),
        (inputs(2, 3), []),
        (inputs(1, 3, 4), ["cp-3", "cp-4"]),
        (inputs(2, 3, 4, away=[2]), ["cp-3", "cp-4"]),
        (inputs(3, 4, externalEndpoint="api.example.net"), []),
    ],
)
def test_the_kubeconfig_moves_only_when_it_must_and_to_a_control_plane_that_has_joined(news, candidates):
    assert list(decide.successors("https://192.0.2.2:6443", inputs(2, 3, 4), news)) == candidates


def test_only_a_cluster_without_a_shared_address_moves_to_the_proxy():
    def after(olds):
        return decide.endpoint_after("earlier", olds, inputs(1, 2, 3))

    assert after(inputs(1, on=None)) == "127.0.0.1:7445"
    assert after(inputs(1, on=None, endpoint="192.0.2.1:6443")) == "127.0.0.1:7445"
    assert after(inputs(1, on=None, endpoint="api.example.net")) == "earlier"
    assert after(inputs(1, on=None, settings={"virtualIp": "192.0.2.9"})) == "earlier"


@pytest.mark.parametrize(
    ("olds", "news", "words"),
    [
        (inputs(1, 2), inputs(1, on=None), "Set cluster.localProxy to true"),
        (inputs(1, on=None), inputs(1, away=[1]), "this one leaves out cp-1"),
    ],
)
def test_an_edit_that_would_cut_nodes_off_is_refused(olds, news, words):
    with pytest.raises(SlipwayError, match=words):
        decide.check(olds, news)


def test_a_node_moves_to_the_proxy_by_a_restart_of_its_kubelet_and_leaves_it_only_by_a_reset():
    direct = node_spec()
    proxied = node_spec(settings={"localProxy": True}, endpoint="127.0.0.1:7445")
    assert plan.steps(proxied, plan.ObservedState(joined_host(direct), node())) == [plan.Step.RECONFIGURE]
    assert plan.Step.RESET in plan.steps(direct, plan.ObservedState(joined_host(proxied), node()))


def test_a_proxy_with_other_control_planes_is_drift():
    spec = node_spec(settings={"localProxy": True}, apiServers=[f"{ADDRESS}:6443"])

    def is_reported(*servers):
        found = plan.drift(spec, plan.ObservedState(joined_host(spec, api_servers=servers), node()))
        return "its local proxy lists other control planes" in found

    assert (is_reported(f"{ADDRESS}:6443"), is_reported("192.0.2.9:6443")) == (False, True)


def test_the_proxys_port_must_be_free():
    def causes(**settings):
        found = inspection.problems(host_spec(**settings), blank_host(), "listening=7445", is_customised=False)
        return [each.cause for each in found]

    assert causes() == []
    assert causes(localProxy=True) == ["another program listens on TCP 7445, which Kubernetes needs"]
