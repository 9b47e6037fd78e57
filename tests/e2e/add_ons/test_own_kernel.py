"""The add-ons that need a kernel of their own, for nft_queue, dummy links and the accounting of memory.

The real metrics-server is built from its Go module. The real kube-network-policies and NodeLocal DNSCache come from
the archives in SLIPWAY_TEST_IMAGES.
"""

import os
import re

import pytest

from slipway.lab.core.machine import Machine
from slipway.lab.core.network import Lab
from slipway.settings.cluster.add_ons import CACHE_ADDRESS, NetworkPolicy, NodeCache
from slipway.settings.lab import image_archives
from tests.e2e.add_ons import lab
from tests.support.kube import Kube
from tests.support.project import eventually

pytestmark = [pytest.mark.vm, pytest.mark.slow]
IMAGES = {NetworkPolicy().image, NodeCache().image}
WEB = "echo hello >/tmp/index.html; exec httpd -f -h /tmp"


@pytest.fixture
def archives():
    folder = os.environ.get("SLIPWAY_TEST_IMAGES")
    if not folder or IMAGES - image_archives.find([folder]).keys():
        pytest.skip(f"set SLIPWAY_TEST_IMAGES to a folder with {' and '.join(sorted(IMAGES))}")
    return folder


def policy(name, app, **rules):
    kinds = [kind.title() for kind in rules]
    spec = {"podSelector": {"matchLabels": {"app": app}}, "policyTypes": kinds, **rules}
    return lab.named("NetworkPolicy", name, "networking.k8s.io/v1", spec=spec)


def reaches(kube, pod, address):
    return kube("exec", pod, "--", "timeout", "4", "wget", "-qO-", f"http://{address}", check=False) == "hello\n"


def agents(kube, name):
    """Whether each node's pod is ready."""
    pods = kube.get("pods", lab.SYSTEM, f"--selector=k8s-app={name}")["items"]
    return {pod["spec"]["nodeName"]: pod["status"].get("containerStatuses", [{}])[0].get("ready") for pod in pods}


def test_top_answers_with_tls_verified_in_both_directions(stack):
    stack.env["SLIPWAY_TIMEOUT_SCALE"] = "4"
    stack.config = {
        "lab": {"images": os.environ.get("SLIPWAY_TEST_IMAGES", []), "machines": {"worker-1": {"vm": {"cpus": 1}}}},
        "cluster": {"metricsServer": lab.image_of("metrics-server")},
        # The taint spares the emulation all pods but the tests' own.
        "nodes": {"cp-1": {"role": "control-plane"}, "worker-1": {"taints": ["slow:NoSchedule"]}},
    }
    stack.up()
    kube = Kube(stack)
    eventually(lambda: re.search(r"worker-1 +\d+m +\d+% +\d+Mi", kube("top", "nodes", check=False)))
    eventually(lambda: re.search(r"kube-proxy-\w+ +\d+m +\d+Mi", kube("top", "pods", lab.SYSTEM, check=False)))
    assert "insecure" not in kube("get", "deployment/metrics-server", lab.SYSTEM, "--output=json")
    assert "insecureSkipTLSVerify" not in kube.get("apiservice", "v1beta1.metrics.k8s.io")["spec"]
    print(kube("top", "nodes"), kube("logs", "deployment/metrics-server", lab.SYSTEM))


def test_a_policy_that_had_no_effect_is_announced_and_then_blocks(stack, archives):
    kube = Kube(stack)
    kube.apply(policy("only-friend", "web", ingress=[{"from": [{"podSelector": {"matchLabels": {"app": "friend"}}}]}]))
    lab.serve_names(kube)
    web = lab.start(kube, "web", "worker-1", WEB)
    for name, node in {"friend": "worker-1", "near": "worker-1", "far": "cp-1"}.items():
        lab.start(kube, name, node)
        eventually(lambda name=name: reaches(kube, name, web))

    stack.config["cluster"] = {"networkPolicy": "enforce", "dns": lab.DNS}  # and no metrics-server
    run = stack.pulumi("up", "--yes")
    assert "may begin to block traffic: default/only-friend" in run
    eventually(lambda: agents(kube, "kube-network-policies").get("worker-1"), seconds=300)
    assert "metrics.k8s.io" not in kube("api-versions")
    # The container shares this computer's kernel.
    assert agents(kube, "kube-network-policies")["cp-1"] or "in the init container kernel-has-nft-queue" in run
    eventually(lambda: not reaches(kube, "far", web))
    assert [reaches(kube, name, web) for name in ("friend", "near", "far")] == [True, False, False]


def test_the_cache_answers_also_a_pod_that_may_reach_nothing_but_coredns(stack, archives):
    kube = Kube(stack)
    only_dns = {"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}
    kube.apply(policy("only-dns", "friend", egress=[{"to": [only_dns]}]))
    web = kube.get("pod", "web")["status"]["podIP"]
    eventually(lambda: not reaches(kube, "friend", web))
    lab.assert_resolves(kube, "friend")

    container = Machine(Lab(stack.resources("lab:Network")[0]["outputs"]["lab"]), "cp-1")
    container.run("ip", "link", "add", "nodelocaldns", "type", "bridge")  # in place of a dummy link
    stack.config["cluster"]["dns"] = lab.DNS | {"nodeCache": True}
    stack.up()
    assert agents(kube, "node-local-dns") == {"cp-1": True, "worker-1": True}
    # Where the container's kernel cannot run the enforcer, its pod holds the rollout up.
    kube("delete", "pods", lab.SYSTEM, "--selector=k8s-app=kube-network-policies")
    eventually(lambda: agents(kube, "kube-network-policies").get("worker-1") and not reaches(kube, "friend", web))
    for pod in ("friend", "web", "far"):
        lab.assert_resolves(kube, pod)
    metrics = kube("exec", "near", "--", "wget", "-qO-", f"http://{CACHE_ADDRESS}:9253/metrics")
    assert 'coredns_dns_requests_total{family="1",proto="udp",server="dns://10.96.0.10:53",type="A"' in metrics


def test_without_the_settings_traffic_passes_and_names_resolve_as_before(stack, archives):
    kube = Kube(stack)
    stack.config["cluster"] = {"dns": lab.DNS}
    stack.up()
    eventually(lambda: not agents(kube, "node-local-dns") and not agents(kube, "kube-network-policies"))
    assert reaches(kube, "far", kube.get("pod", "web")["status"]["podIP"])
    lab.assert_resolves(kube, "near")
