"""The cluster's own add-ons on a real API server on loopback. kwok simulates their pods."""

import asyncio
import json
import subprocess
from types import SimpleNamespace

import pytest

from slipway.errors import SlipwayError
from slipway.lab.core import conda
from slipway.provider.kubeadm.act import api as apis
from slipway.provider.kubeadm.act import dns as placement
from slipway.provider.kubeadm.add_ons import volumes
from slipway.provider.kubeadm.add_ons.dns import ClusterDns
from slipway.provider.kubeadm.add_ons.local_storage import LocalStorageClass
from slipway.provider.kubeadm.add_ons.metrics_server import MetricsServer
from slipway.provider.kubeadm.add_ons.network_policy import PolicyEnforcement
from slipway.provider.runtime.handler import Operation, Session
from slipway.settings.versions import LAB_VERSION
from tests.support.apiserver import HOLD, ApiServer, eventually

SYSTEM, DNS = "kube-system", {"k8s-app": "kube-dns"}
COREFILE = ".:53 {\n    log\n    forward . /etc/resolv.conf\n}\n"
ENFORCER = {"image": "enforcer"}


def named(api_version, kind, name, namespace=None, annotations=None, **body):
    metadata = {"name": name, "namespace": namespace, "annotations": annotations}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("api"), kwok=True) as server:
        for name in ("a", "b"):
            server.add_node(name)
        yield server


class Cluster:
    """Calls handlers as the engine would, with kubectl in place of SSH."""

    def __init__(self, server):
        self.server, self.warnings = server, []
        self.api = apis.Api(SimpleNamespace(run=self._run, access=SimpleNamespace(login="")), "")
        self.op = Operation(Session(), self._log)

    def kubectl(self, *arguments, stdin=""):
        files = [f"--kubeconfig={self.server.kubeconfig}", f"--cache-dir={self.server.folder}/cache"]
        done = subprocess.run(
            [conda.kubectl(LAB_VERSION), *files, *arguments], input=stdin, text=True, capture_output=True
        )
        assert not done.returncode, done.stderr
        return done

    async def _run(self, _, arguments, input):
        return self.kubectl(*arguments, stdin=input).stdout

    async def _log(self, level, text):
        self.warnings += [text] * (level == "warning")

    def call(self, handler, method, state=None, **inputs):
        spec = handler.spec(cluster_id="c", control_planes={}, version=LAB_VERSION, **inputs)
        rest = {"create": (), "update": (state, spec)}.get(method, (state or handler.state(),))
        return asyncio.run(getattr(handler(), method)(self.op, spec, *rest))

    def preview(self, handler, **inputs):
        news = {"clusterId": "c", "controlPlanes": {"a": {"login": {"address": "192.0.2.1"}}}, **inputs}
        asyncio.run(handler().preview_create(self.op, news | {"version": LAB_VERSION}))
        return "\n".join(self.warnings)


@pytest.fixture
def cluster(server, monkeypatch):
    async def find(*_, **__):
        return cluster.api

    cluster = Cluster(server)
    monkeypatch.setattr(apis, "find", find)
    return cluster


def test_the_author_of_a_policy_is_warned_unless_every_node_enforces_it(cluster, server):
    policy = named("networking.k8s.io/v1", "NetworkPolicy", "deny", "default", spec={"podSelector": {}})
    trial = json.dumps(policy | {"metadata": {"name": "trial"}})

    def warning():
        return cluster.kubectl("create", "--dry-run=server", "--validate=false", "--filename=-", stdin=trial).stderr

    cluster.call(PolicyEnforcement, "create")
    assert "Nothing that Slipway runs in this cluster enforces a NetworkPolicy" in eventually(warning)
    server.apply(policy)
    assert "may begin to block traffic: default/deny." in cluster.preview(PolicyEnforcement, enforcer=ENFORCER)

    state = cluster.call(PolicyEnforcement, "create", enforcer=ENFORCER, waits=True)
    assert state.workloads == ["DaemonSet/kube-system/kube-network-policies"]
    eventually(lambda: not warning())
    assert not cluster.call(PolicyEnforcement, "read", enforcer=ENFORCER).drift
    held = json.dumps({"spec": {"template": {"metadata": {"annotations": {HOLD: "true"}}}}})
    server.kubectl("patch", "daemonset/kube-network-policies", f"--namespace={SYSTEM}", f"--patch={held}")
    assert "This NetworkPolicy is not enforced on every node" in eventually(warning)

    # From here on it is the cluster's owner's.
    server.kubectl("label", "daemonset/kube-network-policies", f"--namespace={SYSTEM}", "slipway/add-on-")
    cluster.call(PolicyEnforcement, "create", enforcer=ENFORCER | {"image": "newer"})
    cluster.call(PolicyEnforcement, "delete", enforcer=ENFORCER)
    assert "newer" not in str(server.get("daemonset", "kube-network-policies", SYSTEM)["spec"])
    assert server.get("validatingadmissionpolicies") == []


def test_dns_follows_its_settings_keeps_the_users_edits_and_lets_every_node_drain(cluster, server):
    def corefile():
        return server.get("configmap", "coredns", SYSTEM)["data"]["Corefile"]

    def nodes():
        return sorted(pod.node for pod in asyncio.run(placement._placed(cluster.api)) if pod.ready)

    apart = {
        "weight": 100,
        "podAffinityTerm": {"labelSelector": {"matchLabels": DNS}, "topologyKey": "kubernetes.io/hostname"},
    }
    affinity = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}}
    template = {
        "metadata": {"labels": DNS},
        "spec": {"containers": [{"name": "a", "image": "a"}], "affinity": affinity},
    }
    deployment = named("apps/v1", "Deployment", "coredns", SYSTEM)
    deployment["metadata"]["labels"] = DNS
    deployment["spec"] = {"replicas": 2, "selector": {"matchLabels": DNS}, "template": template}
    server.kubectl("cordon", "b")
    server.apply(named("v1", "ConfigMap", "coredns", SYSTEM, data={"Corefile": COREFILE}), deployment)
    eventually(lambda: nodes() == ["a", "a"])
    server.kubectl("uncordon", "b")
    state = cluster.call(ClusterDns, "create", budget=True, waits=True)
    assert (nodes(), corefile()) == (["a", "b"], COREFILE)

    settings = {"replicas": 3, "upstreams": "192.0.2.1", "stubDomains": {"corp": "192.0.2.2"}, "nodeCache": True}
    inputs = {"settings": settings, "budget": True, "cache_addresses": ["169.254.20.10"]}
    state = cluster.call(ClusterDns, "update", state, **inputs, waits=True)
    assert corefile().startswith(".:53 {\n    log\n    forward . 192.0.2.1\n}\ncorp:53 {")
    assert len(nodes()) == 3
    assert not cluster.call(ClusterDns, "read", state, **inputs).drift

    server.kubectl("cordon", "a", "b")
    for node in ("a", "b"):
        asyncio.run(placement.before_drain(cluster.api, node))
        server.kubectl("drain", node, "--ignore-daemonsets", "--timeout=4s")
    server.kubectl("uncordon", "a", "b")

    theirs = {"minAvailable": 1, "selector": {"matchExpressions": [{"key": "k8s-app", "operator": "Exists"}]}}
    server.apply(named("policy/v1", "PodDisruptionBudget", "theirs", SYSTEM, spec=theirs))
    server.kubectl("scale", "deployment/coredns", f"--namespace={SYSTEM}", "--replicas=1")
    assert cluster.call(ClusterDns, "read", state, **inputs).drift == (
        "the PodDisruptionBudget slipway-coredns is not needed; the Deployment coredns differs from cluster.dns"
    )
    cluster.call(ClusterDns, "update", state, budget=True)
    assert (corefile(), server.get("deployment", "coredns", SYSTEM)["spec"]["replicas"]) == (COREFILE, 2)
    assert [each["metadata"]["name"] for each in server.get("poddisruptionbudgets")] == ["theirs"]
    assert not server.get("daemonset", "node-local-dns", SYSTEM)


def test_local_storage_yields_the_default_and_guards_its_volumes(cluster, server):
    def storage_class():
        live = server.get("storageclass", "local-path")
        return *live["metadata"]["annotations"].values(), live["reclaimPolicy"], live.get("allowedTopologies")

    inputs = {"nodes": {"a": "", "b": ""}}
    cluster.call(LocalStorageClass, "create", **inputs)
    assert storage_class() == ("true", "Delete", None)
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    server.apply(named("storage.k8s.io/v1", "StorageClass", "disks", None, default, provisioner="example.net/disks"))
    inputs |= {"settings": {"reclaimPolicy": "Retain"}, "autoscales": True}
    cluster.call(LocalStorageClass, "create", **inputs)
    fixed = [{"matchLabelExpressions": [{"key": "kubernetes.io/hostname", "values": ["a", "b"]}]}]
    assert storage_class() == ("false", "Retain", fixed)
    assert not cluster.call(LocalStorageClass, "read", **inputs).drift

    on_b = [{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["b"]}]}]
    volume = {"capacity": {"storage": "1Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/v"}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": on_b}}
    made = {"pv.kubernetes.io/provisioned-by": "rancher.io/local-path"}
    server.apply(named("v1", "PersistentVolume", "kept", None, made, spec=volume))
    held = "b holds the only copy of the local volumes kept"
    cluster.op.session.former_roster = {"a": {"role": "worker"}, "b": {"machineId": "old"}}
    assert not cluster.preview(LocalStorageClass, nodes={"b": "old"})
    assert held in cluster.preview(LocalStorageClass, nodes={"a": "", "b": "new"})

    cluster.call(LocalStorageClass, "delete", **inputs)
    assert "The local volumes on b keep working" in cluster.warnings[-1]
    assert not server.get("storageclass", "local-path")
    with pytest.raises(SlipwayError, match=held):
        asyncio.run(volumes.check_leaving(cluster.op, cluster.api, "b", is_running=True))
    asyncio.run(volumes.check_leaving(cluster.op, cluster.api, "b", is_running=False))
    assert held in cluster.warnings[-1]
    server.kubectl("annotate", "pv/kept", "slipway/abandon=true")
    assert asyncio.run(volumes.by_node(cluster.api)) == {}


def test_metrics_server_is_trusted_by_its_certificate_and_takes_over_no_chart(cluster, server):
    def trusted():
        registration = server.get("apiservice", "v1beta1.metrics.k8s.io")["spec"]
        assert "insecureSkipTLSVerify" not in registration
        assert registration["caBundle"] == server.get("secret", "metrics-server", SYSTEM)["data"]["tls.crt"]
        return registration["caBundle"]

    server.apply(named("v1", "ServiceAccount", "metrics-server", SYSTEM))
    with pytest.raises(SlipwayError, match="would take over the ServiceAccount metrics-server"):
        cluster.preview(MetricsServer, image="a")
    server.kubectl("delete", "serviceaccount/metrics-server", f"--namespace={SYSTEM}")
    cluster.call(MetricsServer, "create", image="a")
    first = trusted()
    assert not cluster.call(MetricsServer, "read", image="a").drift
    server.kubectl("delete", "secret/metrics-server", f"--namespace={SYSTEM}")
    assert cluster.call(MetricsServer, "read", image="a").drift.startswith("the Secret metrics-server is missing")
    cluster.call(MetricsServer, "create", image="a")
    assert trusted() != first
    cluster.call(MetricsServer, "delete", image="a")
    assert not server.get("apiservice", "v1beta1.metrics.k8s.io")
