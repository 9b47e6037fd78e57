"""`slipway status` on a stack of add-ons, with a real API server and controllers. kwok stands in for the kubelets."""

import pytest

from slipway.cli import status
from slipway.cli.deployed import Deployed
from slipway.contract import tokens
from slipway.provider.runtime.handler import Session
from tests.support.apiserver import HOLD, ApiServer, eventually


def deployment(name, annotations):
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": {"containers": [{"name": "main", "image": "none"}]},
    }
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": spec,
    }


@pytest.fixture
def server(tmp_path):
    with ApiServer(tmp_path, kwok=True) as made:
        yield made


def test_workloads_are_judged_and_a_dead_api_is_named(server):
    kubeconfig = server.kubectl("config", "view", "--raw", "--flatten")

    def problems(*names):
        resources = [{"type": "kubernetes:apps/v1:Deployment", "id": f"default/{name}"} for name in names]
        resources.append({"type": tokens.CONNECTION, "inputs": {"kubeconfig": kubeconfig}})
        return status.report_on(Deployed(resources, Session())).problems

    server.add_node("w-1")
    server.apply(deployment("web", {}), deployment("stuck", {HOLD: "true"}))
    eventually(lambda: not problems("web") and " on w-1" in str(problems("stuck")))
    missing, stuck = problems("web", "stuck", "gone")
    assert missing == "the Deployment default/gone is missing"
    assert stuck.startswith("the Deployment default/stuck has 0 of 1 pods available: stuck-")
    server.stop()
    assert problems("web")[0].startswith(f"no answer from {server.url}")
