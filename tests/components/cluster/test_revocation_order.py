"""Where the revocation of earlier kubeconfigs stands among a stack's resources."""

from slipway.settings.core import loader
from tests.support.mocks import first_preview

OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "default"}}


def sections(**cluster):
    return {
        "cluster": {"version": "1.34.3", "network": "routed", **cluster},
        "nodes": {"cp-1": {"role": "control-plane", "address": "192.0.2.11", "schedulable": True}},
        "manifests": {"own": {"inline": [OBJECT]}},
    }


def test_it_follows_all_that_hold_the_kubeconfig_and_a_refused_destroy_leaves_it():
    assert not first_preview(sections()).of("Revocation")
    graph = first_preview(sections(kubeconfigRevision=2))
    revocation = graph.urn("Revocation", "cluster")
    holders = {urn for urn, request in graph.requests.items() if "kubeconfig" in request.object}
    assert len(holders) > 1
    assert holders <= graph.before(revocation)
    assert revocation in graph.before(graph.urn("DestroyCheck", "cluster"))


def test_users_of_an_issuer_who_could_be_kubernetes_admin_get_a_warning():
    def warnings(**oidc):
        oidc |= {"issuerUrl": "https://login.example.test", "clientId": "kubernetes"}
        return [
            issue for issue in loader.read(sections(kubeconfigRevision=2, oidc=oidc)).issues if "admin" in str(issue)
        ]

    assert [len(each) for each in (warnings(), warnings(usernamePrefix=""))] == [0, 1]
