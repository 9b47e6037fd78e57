"""The cluster's own add-ons, from the stack file to their resources and the review."""

import pytest

from slipway.contract import tokens
from slipway.provider.kubeadm.status.expected import Workload, add_on_workloads
from slipway.settings.cluster import hardening
from slipway.settings.core import loader
from tests.support import events
from tests.support.mocks import first_preview

NODES = {"cp": {"role": "control-plane", "address": "192.0.2.11"}, "w": {"address": "192.0.2.21"}}
IPVS = {"kubeadmPatches": {"kubeProxyConfiguration": {"mode": "ipvs"}}}
ALL = {"dns": {"replicas": 3, "nodeCache": True}, "metricsServer": True, "localStorage": True}


def stack(cluster=None, **sections):
    return {"cluster": {"version": "1.34.3", **(cluster or {})}, "nodes": NODES} | sections


@pytest.mark.parametrize(
    ("sections", "mode"),
    [
        (stack(), "enforce"),
        (stack({"networkPolicy": "Warn"}), "warn"),
        (stack({"network": "none"}), "warn"),
        (stack({"network": "none", "networkPolicy": True}), "enforce"),
        (stack({"network": "none", "networkPolicy": "external"}), None),
        (stack({"hardened": False}), None),
        (stack(calico={}), None),
        (stack(cilium={"values": {"policyEnforcementMode": "never"}}), "warn"),
        (stack(lab={}, nodes={"cp": {"role": "control-plane"}}), "warn"),
    ],
)
def test_a_policy_is_enforced_or_warned_of_unless_something_else_enforces_it(sections, mode):
    found = first_preview(sections).of("PolicyEnforcement").get("cluster")
    assert (found and ("enforce" if "enforcer" in found else "warn")) == mode


@pytest.mark.parametrize(
    ("sections", "budget"),
    [
        (stack(), True),
        (stack(nodes={"cp": NODES["cp"]}), False),
        (stack(nodes=NODES | {"w": NODES["w"] | {"taints": ["db:NoSchedule"]}}), False),
        (stack({"hardened": False}), None),
        (stack({"kubeadmPatches": {"clusterConfiguration": {"dns": {"disabled": True}}}}), None),
    ],
)
def test_dns_has_a_budget_only_where_its_pods_can_move(sections, budget):
    found = first_preview(sections).of("ClusterDns").get("cluster")
    assert (found and "budget" in found) == budget


def test_the_enforcer_keeps_its_version_while_there_are_canaries():
    graph = first_preview(stack({"upgrade": {"canaries": ["cp"]}}))
    assert list(graph.requests[graph.urn("PolicyEnforcement", "cluster")].ignoreChanges) == ["version"]


def test_they_follow_the_pod_network_come_before_charts_and_touch_no_node():
    chart = {"charts": {"app": {"chart": "oci://registry.example.net/app", "version": "1.0.0"}}}
    graph = first_preview(stack(ALL, calico={}, **chart))
    for kind in ("ClusterDns", "MetricsServer", "LocalStorage"):
        urn = graph.urn(kind, "cluster")
        assert graph.urn("NetworkCheck", "cluster") in graph.before(urn)
        assert urn in graph.before(graph.urn("Release", "app")) & graph.before(graph.urn("DestroyCheck", "cluster"))
        assert graph.requests[urn].deletedWith == graph.urn("Cluster", "cluster")
    assert graph.inputs("ClusterDns", "cluster")["cacheAddresses"] == ["169.254.20.10", "10.96.0.10"]
    assert not ALL.keys() & graph.inputs("Node", "cluster-w")["settings"].keys()


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        (stack({"dns": {"upstreams": "127.0.0.53"}}), "would be the DNS pod itself"),
        (stack({"dns": {"upstreams": "192.0.2.1 192.0.2.2"}}), "is not one address"),
        (stack({"dns": {"upstreams": "192.0.2.1:65536"}}), "is not one address"),
        (stack({"dns": {"upstreams": ["10.96.0.10:53"]}}), "queries would loop"),
        (stack({"dns": {"upstreams": "[2001:db8::1]:53"}}), "only in a dual-stack cluster"),
        (stack({"dns": {"stubDomains": {"*.corp": "192.0.2.1"}}}), "a domain covers all names below it"),
        (stack({"dns": {"stubDomains": {"Corp.": "192.0.2.1", "corp": "192.0.2.2"}}}), "corp is there twice"),
        (stack({"dns": {"stubDomains": {"svc.cluster.local": "192.0.2.1"}}}), "the cluster's own domain"),
        (stack({"dns": {"stubDomains": {"local": "192.0.2.1"}}}), "the cluster's own domain"),
        (stack({"dnsDomain": "k8s.corp", "dns": {"stubDomains": {"corp": "192.0.2.1"}}}), "own domain, k8s.corp"),
        (stack({"metricsServer": {"image": "v0.8.1"}}), "is not an image"),
        (stack({"metricsServer": {"image": "registry.k8s.io/metrics-server:"}}), "is not an image"),
        (stack({"networkPolicy": "off"}), "write `warn`"),
        (stack({"networkPolicy": "warn"}, cilium={}), "Cilium enforces policies by itself"),
        (stack({"dns": {"replicas": 0}}), "cluster.dns.replicas"),
        (stack(ALL | IPVS), "clusterDNS: [169.254.20.10]"),
        (stack(ALL, cilium={"kubeProxy": {"replace": True}}), "clusterDNS: [169.254.20.10]"),
        (stack(ALL | {"kubeadmPatches": {"initConfiguration": {"skipPhases": ["addon"]}}}), "leaves out"),
        (stack(ALL | {"hardened": False}), "some kubelets sign their own"),
        (stack({"networkPolicy": False}), "write `warn`"),
        (stack({"networkPolicy": "enforce"}, calico={}), "Calico enforces policies by itself"),
        (stack({"localStorage": {"path": "volumes"}}), "absolute path"),
        (stack({"localStorage": {"path": "/var/lib//kubelet/v"}}), "may not outlive"),
    ],
)
def test_settings_that_would_not_work_are_refused(sections, words):
    assert words in "\n".join(str(issue) for issue in loader.read(sections).issues if not issue.warning)


@pytest.mark.parametrize(
    ("cluster", "words"),
    [
        ({"dns": {"stubDomains": {"10.in-addr.arpa": "192.0.2.1"}}}, "reverse lookups"),
        ({"kubelet": {"config": {"clusterDNS": ["169.254.20.10"]}}}, "set `cluster.dns.nodeCache: true`"),
        ({"hardened": False, "kubelet": {"config": {"serverTLSBootstrap": True}}}, "approves no certificate"),
        ({"hardened": False, "apiServer": {"extraArgs": {hardening.KUBELET_CA: "/etc/kubernetes/pki/ca.crt"}}}, "sign"),
    ],
)
def test_settings_that_need_something_of_the_users_get_a_warning(cluster, words):
    (issue,) = loader.read(stack(cluster)).issues
    assert issue.warning
    assert words in str(issue)


def test_domains_beside_the_clusters_and_booleans_as_words_are_accepted():
    stubs = dict.fromkeys(["corp.local", "er.local", "168.192.in-addr.arpa"], "192.0.2.1")
    read = loader.read(stack({"dns": {"stubDomains": stubs, "nodeCache": "yes"}, "metricsServer": "off"}))
    cluster = read.require().cluster
    assert (list(read.issues), bool(cluster.dns.node_cache), cluster.metrics_server) == ([], True, None)


def test_the_review_says_that_policies_begin_to_block_in_a_cluster_that_exists():
    def step(op, token, old=None, new=None):
        return events.step(op, f"{events.CLUSTER}${token}", "cluster", old, new)

    enforces = {"enforcer": {"image": "a"}}
    for change in (
        step("create", tokens.POLICY_ENFORCEMENT, None, enforces),
        step("update", tokens.POLICY_ENFORCEMENT, {"waits": True}, enforces),
    ):
        assert "NetworkPolicies that had no effect begin to block traffic" in events.reviewed(change).disruptive[0]
    removal = events.reviewed(step("delete", tokens.LOCAL_STORAGE, {"nodes": {}}))
    assert removal.verdict == ("Removes the StorageClass local-path, and leaves its volumes as they are.",)
    edit = events.reviewed(
        step("update", tokens.CLUSTER_DNS, {"budget": True}, {"settings": {"upstreams": ["192.0.2.1"]}})
    )
    assert (*edit.verdict, *edit.disruptive) == (
        "Changes upstreams of the cluster's DNS.",
        "CoreDNS's pods restart in turn.",
    )


def test_status_checks_their_pods():
    resource = {"type": tokens.METRICS_SERVER, "outputs": {"workloads": ["Deployment/kube-system/metrics-server"]}}
    assert add_on_workloads([resource]) == [Workload("Deployment", "kube-system", "metrics-server")]
