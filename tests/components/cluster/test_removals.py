"""Removing something that holds the kubeconfig, in a run that ends that kubeconfig."""

import pulumi
import pytest

from slipway.components import own_stack
from slipway.contract import tokens
from tests.components.cluster.test_revocation_order import sections
from tests.support.mocks import first_preview

EDITS = {
    "Revocation": ({"kubeconfigRevision": 2}, {"kubeconfigRevision": 2}),
    "CaRotation": ({"ca": {"revision": 2}}, {"caBegun": 2}),
}
GOING = {
    "the chart web": (tokens.CHART_RETENTION, "web"),
    "the autoscaled pool gpu": (tokens.NODE_POOL, "autoscaler-gpu"),
    "Cilium's replacement of kube-proxy": (tokens.KUBE_PROXY_REMOVAL, "cilium"),
    "Kubernetes resources such as default/a": ("pulumi:providers:kubernetes", "cluster"),
}


def stored(kind, name, **more):
    return {"urn": f"urn:pulumi:test::slipway::{kind}::{name}", "type": kind, "outputs": {}, **more}


def remember(monkeypatch, kind, name, *, outputs=(), cluster="id", **object_options):
    key = "clusterId" if kind.startswith("slipway") else "clusterIdentifier"
    holder = stored(kind, name, inputs={key: cluster, "name": "gpu"})
    state = [
        stored(tokens.CLUSTER, "cluster", inputs={"clusterId": "id"}, outputs=dict(outputs)),
        holder,
        stored("kubernetes:core/v1:ConfigMap", "default/a", provider=f"{holder['urn']}::1", **object_options),
    ]
    monkeypatch.setattr(own_stack, "state", lambda: state)


@pytest.mark.filterwarnings("ignore:coroutine 'Output.*never awaited")  # the refused program leaves them
@pytest.mark.parametrize("resource", EDITS)
@pytest.mark.parametrize("title", GOING)
def test_it_is_refused_at_first_and_later_postpones_the_last_step(monkeypatch, resource, title):
    edit, begun = EDITS[resource]
    remember(monkeypatch, *GOING[title])
    first_preview(sections())
    with pytest.raises(pulumi.RunError, match=f"is refused: it raises cluster.*evision, and removes {title}"):
        first_preview(sections(**edit))
    remember(monkeypatch, *GOING[title], outputs=begun)
    assert first_preview(sections(**edit)).inputs(resource, "cluster")["removals"] == [title]


@pytest.mark.parametrize(
    ("name", "options"),
    [("cluster-manifests", {}), ("users-own", {"cluster": None}), ("cluster", {"retainOnDelete": True})],
    ids=["it stays", "it is not Slipway's", "it deletes nothing"],
)
def test_a_provider_that_strands_nothing_is_no_obstacle(monkeypatch, name, options):
    remember(monkeypatch, "pulumi:providers:kubernetes", name, **options)
    assert "removals" not in first_preview(sections(kubeconfigRevision=2)).inputs("Revocation", "cluster")
