"""Builds the Kubernetes objects that the add-ons have in common, and compares objects with those in a cluster."""

from collections.abc import Mapping, Sequence
from typing import Any

Object = dict[str, Any]
SYSTEM = "kube-system"
READ = "get list watch"
_LABEL = "slipway/add-on"
_RBAC = "rbac.authorization.k8s.io"
UNPRIVILEGED = {
    "runAsNonRoot": True,
    "runAsUser": 65534,
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def new(api_version: str, kind: str, name: str, namespace: str = "", /, **body: Any) -> Object:
    """An object with the label by which Slipway knows its own."""
    more = body.pop("metadata", {})
    labels = {_LABEL: "true", **more.get("labels", {})}
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **more, "labels": labels}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def is_ours(live: Object) -> bool:
    return _LABEL in (live["metadata"].get("labels") or {})


def title(each: Object) -> str:
    """Such as `the Service metrics-server`. No two objects of one add-on have the same."""
    return f"the {each['kind']} {each['metadata']['name']}"


def reference(each: Object) -> Object:
    metadata = {key: value for key, value in each["metadata"].items() if key in ("name", "namespace")}
    return {"apiVersion": each["apiVersion"], "kind": each["kind"], "metadata": metadata}


def holds(live: Any, wanted: Any) -> bool:
    """Whether all that is wanted is there. The API server and other programs add fields of their own."""
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(holds(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) == len(wanted) and all(map(holds, live, wanted))
    return bool(live == wanted)


def rule(group: str, resources: str, verbs: str) -> Object:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


def role(name: str, rules: Sequence[Object], namespace: str = "", **body: Any) -> Object:
    return new(f"{_RBAC}/v1", "Role" if namespace else "ClusterRole", name, namespace, rules=list(rules), **body)


def binding(name: str, role_name: str, account: Object, namespace: str = "") -> Object:
    kind = "Role" if namespace else "ClusterRole"
    subject = {"kind": "ServiceAccount", **reference(account)["metadata"]}
    role_ref = {"apiGroup": _RBAC, "kind": kind, "name": role_name}
    return new(f"{_RBAC}/v1", f"{kind}Binding", name, namespace, roleRef=role_ref, subjects=[subject])


def account(name: str, rules: Sequence[Object], namespace: str = SYSTEM) -> list[Object]:
    """A ServiceAccount, followed by its ClusterRole and their binding."""
    own = new("v1", "ServiceAccount", name, namespace)
    return [own, role(name, rules), binding(name, name, own)]


def _workload(kind: str, name: str, namespace: str, pod: Object, annotations: Mapping[str, str], **spec: Any) -> Object:
    labels = {"k8s-app": name}
    template = {
        "metadata": {"labels": labels, **({"annotations": dict(annotations)} if annotations else {})},
        "spec": {"nodeSelector": {"kubernetes.io/os": "linux"}, **pod},
    }
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return new("apps/v1", kind, name, namespace, metadata={"labels": labels}, spec=spec)


def deployment(name: str, namespace: str, pod: Object, annotations: Mapping[str, str]) -> Object:
    """It may run on a control plane, so that it works without workers. Other `annotations` restart it."""
    shared = {
        "serviceAccountName": name,
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}],
    }
    return _workload("Deployment", name, namespace, shared | pod, annotations)


def node_agent(name: str, pod: Object) -> Object:
    """A DaemonSet in the host's network of every node, whatever its taints."""
    shared = {"hostNetwork": True, "priorityClassName": "system-node-critical", "tolerations": [{"operator": "Exists"}]}
    strategy = {"rollingUpdate": {"maxUnavailable": "10%"}}
    return _workload("DaemonSet", name, SYSTEM, shared | pod, {}, updateStrategy=strategy)


def from_field(variable: str, field: str) -> Object:
    return {"name": variable, "valueFrom": {"fieldRef": {"fieldPath": field}}}
