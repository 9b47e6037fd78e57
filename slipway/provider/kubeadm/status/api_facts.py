"""Frozen facts about a cluster's objects, and the paths of the API that they are read from."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from slipway.maps import lookup
from slipway.provider.kubeadm.authority.progress import EXPOSED
from slipway.provider.kubeadm.decide.network_check import Pod
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.provider.kubeadm.status.expected import Workload

Object = Mapping[str, Any]
NODES = "/api/v1/nodes"
VERSION = "/version"
KUBELET_REQUESTS = (
    "/apis/certificates.k8s.io/v1/certificatesigningrequests"
    "?fieldSelector=spec.signerName%3Dkubernetes.io%2Fkubelet-serving"
)
KUBELET_CONFIG = "/api/v1/namespaces/kube-system/configmaps/kubelet-config"
UNWIPED = f"/api/v1/namespaces/kube-system/configmaps/{EXPOSED}"
DNS_PODS = "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns"
DNS_SERVICES = "/api/v1/namespaces/kube-system/services?labelSelector=k8s-app%3Dkube-dns"
LEASES = {
    name: f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{name}"
    for name in ("kube-controller-manager", "kube-scheduler")
}
DNS_POLICIES = (
    "/apis/networking.k8s.io/v1/namespaces/kube-system/networkpolicies?limit=1",
    "/apis/policy.networking.k8s.io/v1alpha1/adminnetworkpolicies?limit=1",
    "/apis/policy.networking.k8s.io/v1alpha2/clusternetworkpolicies?limit=1",
    "/apis/crd.projectcalico.org/v1/namespaces/kube-system/networkpolicies?limit=1",
    "/apis/crd.projectcalico.org/v1/globalnetworkpolicies?limit=1",
    "/apis/cilium.io/v2/namespaces/kube-system/ciliumnetworkpolicies?limit=1",
    "/apis/cilium.io/v2/ciliumclusterwidenetworkpolicies?limit=1",
)
"""The policies that may keep hosts from calling the DNS pods."""
ANY_POLICY = "/apis/networking.k8s.io/v1/networkpolicies?limit=1"
ROUTED_POLICIES = (DNS_POLICIES[0], ANY_POLICY)
CILIUM_BGP = ("/apis/cilium.io/v2/ciliumbgpnodeconfigs", "/apis/cilium.io/v2alpha1/ciliumbgpnodeconfigs")
METALLB_PEERS = "/apis/metallb.io/v1beta2/bgppeers"
_MOST_DNS_PODS = 4


def pods_path(live: Object) -> str:
    labels = ",".join(f"{key}={value}" for key, value in (lookup(live, "spec.selector.matchLabels") or {}).items())
    return f"/api/v1/namespaces/{live['metadata']['namespace']}/pods?labelSelector={quote(labels, safe='')}"


def pod_counts(live: Object) -> tuple[int, int]:
    """Returns how many pods a workload has available, and how many it should have."""
    status = live.get("status", {})
    if live["kind"] == "DaemonSet":
        return status.get("numberAvailable", 0), status.get("desiredNumberScheduled", 0)
    return status.get("availableReplicas", 0), live["spec"].get("replicas", 1)


@dataclass(frozen=True)
class ApiFacts:
    objects: Mapping[str, Object] = field(default_factory=dict)
    """By path. One that does not exist is left out."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """The API's message for each path that it would not serve."""

    def __or__(self, other: "ApiFacts") -> "ApiFacts":
        return ApiFacts({**self.objects, **other.objects}, {**self.refusals, **other.refusals})

    @classmethod
    def parse(cls, answers: Iterable[tuple[str, int, Object]]) -> "ApiFacts":
        """Takes each path with its HTTP status and its body."""
        objects, refusals = {}, {}
        for path, status, body in answers:
            if status == 200:
                objects[path] = body
            elif status != 404:
                refusals[path] = body.get("message") or f"HTTP status {status}"
        return cls(objects, refusals)

    def items(self, path: str) -> list[Object]:
        return self.objects.get(path, {}).get("items") or []

    @functools.cached_property
    def nodes(self) -> dict[str, NodeFacts]:
        return {node.name: node for node in map(NodeFacts.parse, self.items(NODES))}

    def pods_of(self, live: Object) -> list[Object]:
        """Returns a workload's own pods, if they were read. Another workload's may have the same labels."""
        kind, name = live["kind"], live["metadata"]["name"]

        def is_own(owner: Object) -> bool:
            if kind == "Deployment":
                return bool(owner["kind"] == "ReplicaSet" and owner["name"].rpartition("-")[0] == name)
            return (owner["kind"], owner["name"]) == (kind, name)

        pods = (pod for pod in self.items(pods_path(live)) if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in pods if any(map(is_own, pod["metadata"].get("ownerReferences", ())))]

    def lacking_pods(self, workloads: Sequence[Workload]) -> list[Object]:
        found = (self.objects[each.path] for each in workloads if each.path in self.objects)
        return [live for live in found for available, wanted in [pod_counts(live)] if available < wanted]

    @functools.cached_property
    def dns_pods(self) -> dict[str, str]:
        """The node of some of the DNS pods that are ready, by `ADDRESS:PORT`."""
        listed = [(Pod.parse(pod), pod) for pod in self.items(DNS_PODS) if "deletionTimestamp" not in pod["metadata"]]
        servers: dict[str, str] = {}
        for pod, body in [each for each in listed if not each[0].not_ready_reason][:_MOST_DNS_PODS]:
            ports = (port for container in body["spec"].get("containers", ()) for port in container.get("ports", ()))
            port = next((each["containerPort"] for each in ports if each.get("protocol") == "UDP"), 53)
            servers |= {f"{address}:{port}": pod.node for address in pod.addresses}
        return servers

    @property
    def dns_service(self) -> str:
        """`ADDRESS:PORT`, or an empty text."""
        specs = (service["spec"] for service in self.items(DNS_SERVICES))
        serving = (each["clusterIP"] for each in specs if any(port["port"] == 53 for port in each.get("ports", ())))
        return next((f"{address}:53" for address in serving if address != "None"), "")
