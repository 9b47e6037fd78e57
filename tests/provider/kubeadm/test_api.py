"""Which of kubectl's failures are worth another try."""

import contextlib
from unittest import mock

import pytest

from slipway.errors import SlipwayError
from slipway.provider.kubeadm.act import drain
from slipway.provider.kubeadm.act.api import Api
from tests.provider.cases import node_spec
from tests.support.simulated_host import ScriptFailedError

FORBIDDEN = 'Error from server (Forbidden): nodes "w" is forbidden: '
RESTARTING = [
    FORBIDDEN + 'User "kubernetes-admin" cannot get resource "nodes" in API group "" at the cluster scope',
    FORBIDDEN + "not yet ready to handle request",
    "The connection to the server 10.0.0.1:6443 was refused - did you specify the right host or port?",
    "Error from server: etcdserver: leader changed",
]
REFUSED = FORBIDDEN + "ValidatingAdmissionPolicy 'frozen' with binding 'frozen' denied request"
REQUESTS = {
    "delete": lambda api: api.delete_node("w"),
    "drain": lambda api: drain.drain(mock.AsyncMock(), api, node_spec(name="w"), "upgrade"),
}


@pytest.mark.parametrize("verb", REQUESTS)
@pytest.mark.parametrize("answer", [*RESTARTING, REFUSED])
def test_a_restarting_api_server_is_asked_again_and_a_refusal_is_final(world, together, monkeypatch, verb, answer):
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", "0.1")
    host, answers = world["cp"], [answer]
    usual = host.do_kubectl

    def fail_once(arguments, input):
        if verb in arguments:
            with contextlib.suppress(IndexError):
                raise ScriptFailedError(answers.pop())
        return usual(arguments, input)

    host.do_kubectl = fail_once
    (result,) = together(lambda remote: REQUESTS[verb](Api(remote, "")), [{"port": host.port}])
    done = [event for event in world.events if event.startswith(verb)]
    if answer == REFUSED:
        assert isinstance(result, SlipwayError)
        assert "denied request" in result.cause
        assert not done
    else:
        assert (result, len(done)) == (None, 1)


@pytest.mark.parametrize(
    ("answer", "tries", "remedy"),
    [
        (RESTARTING[0], 2, "kubeadm:cluster-admins was deleted"),
        ("Error from server: etcdserver: mvcc: database space exceeded", 1, "slipway etcd recover"),
    ],
)
def test_a_revoked_administrator_and_a_full_etcd_are_not_waited_for(
    world, together, monkeypatch, answer, tries, remedy
):
    monkeypatch.setenv("SLIPWAY_TIMEOUT_SCALE", "0.1")
    host = world["cp"]
    host.do_api_ready, host.do_kubectl = lambda: "", mock.Mock(side_effect=ScriptFailedError(answer))
    (error,) = together(lambda remote: Api(remote, "").delete_node("w"), [{"port": host.port}])
    assert (host.do_kubectl.call_count, remedy in error.remedy) == (tries, True)
