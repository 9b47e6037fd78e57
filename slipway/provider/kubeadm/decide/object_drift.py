"""The inventory of what Slipway's kubeadm puts in the cluster, and how the cluster differs from it.

Each object carries a digest of its watched fields in an annotation. kubeadm drops that when it rewrites the object, so
an upgrade is never taken for an edit.
"""

import contextlib
import copy
import enum
import functools
import json
import operator
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from slipway.maps import lookup
from slipway.provider.kubeadm.decide import plan
from slipway.provider.kubeadm.decide.drift import Drift, Fix
from slipway.settings.cluster import Cluster

Object = dict[str, Any]
Field = tuple[str | int, ...]
DIGEST = "slipway/digest"
WITHDRAWN = "slipway/withdrawn"
_OWN_MANAGERS = ("kubeadm", "kube-controller-manager", "slipway")
# The field managers of tools with which people edit. Lens calls through node-fetch, and web pages as Mozilla.
_EDITORS = ("kubectl", "k9s", "headlamp", "dashboard", "node-fetch", "mozilla")
_RBAC = "rbac.authorization.k8s.io/v1"
_POD: Field = ("spec", "template", "spec")
_PROGRAM = tuple((*_POD, "containers", 0, key) for key in ("image", "command", "args"))
# For each kind, its API version and the fields that are watched. Replicas, resources and placement are the user's.
_KINDS: dict[str, tuple[str, tuple[Field, ...]]] = {
    "ConfigMap": ("v1", (("data",),)),
    "Service": ("v1", (("spec", "selector"), ("spec", "ports"))),
    "ServiceAccount": ("v1", ()),
    "DaemonSet": ("apps/v1", _PROGRAM),
    "Deployment": ("apps/v1", _PROGRAM),
    "Role": (_RBAC, (("rules",),)),
    "ClusterRole": (_RBAC, (("rules",),)),
    "RoleBinding": (_RBAC, (("subjects",),)),
    "ClusterRoleBinding": (_RBAC, (("subjects",),)),
}


class Phase(enum.StrEnum):
    """The phase of `kubeadm init` that writes an object."""

    KUBE_PROXY = "addon kube-proxy"
    COREDNS = "addon coredns"
    CONFIGURATION = "upload-config all"
    BOOTSTRAP = "bootstrap-token"


ADD_ONS = (Phase.KUBE_PROXY, Phase.COREDNS)


@dataclass(frozen=True)
class Entry:
    """One object of the inventory."""

    phase: Phase
    kind: str
    name: str
    namespace: str = "kube-system"
    only: tuple[Field, ...] | None = None
    """The watched fields, where they are not those of its kind."""

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def fields(self) -> tuple[Field, ...]:
        return _KINDS[self.kind][1] if self.only is None else self.only

    @property
    def path(self) -> str:
        version = _KINDS[self.kind][0]
        place = "" if self.kind.startswith("Cluster") else f"/namespaces/{self.namespace}"
        return f"/{'apis' if '/' in version else 'api'}/{version}{place}/{self.kind.lower()}s/{self.name}"

    @property
    def reference(self) -> Object:
        place = {} if self.kind.startswith("Cluster") else {"namespace": self.namespace}
        return {"apiVersion": _KINDS[self.kind][0], "kind": self.kind, "metadata": {"name": self.name, **place}}


def _role(phase: Phase, name: str, namespace: str = "kube-system") -> list[Entry]:
    kind = "Role" if namespace else "ClusterRole"
    return [Entry(phase, kind, name, namespace), Entry(phase, f"{kind}Binding", name, namespace)]


OBJECTS = {
    entry.key: entry
    for entry in (
        *(Entry(Phase.KUBE_PROXY, kind, "kube-proxy") for kind in ("ServiceAccount", "ConfigMap", "DaemonSet")),
        *_role(Phase.KUBE_PROXY, "kube-proxy"),
        Entry(Phase.KUBE_PROXY, "ClusterRoleBinding", "kubeadm:node-proxier"),
        *(Entry(Phase.COREDNS, kind, "coredns") for kind in ("ServiceAccount", "Deployment")),
        # Editing the Corefile is how Kubernetes has users configure DNS.
        Entry(Phase.COREDNS, "ConfigMap", "coredns", only=()),
        Entry(Phase.COREDNS, "Service", "kube-dns"),
        *_role(Phase.COREDNS, "system:coredns", ""),
        *(Entry(Phase.CONFIGURATION, "ConfigMap", name) for name in ("kubeadm-config", "kubelet-config")),
        *_role(Phase.CONFIGURATION, "kubeadm:nodes-kubeadm-config"),
        *_role(Phase.CONFIGURATION, "kubeadm:kubelet-config"),
        # The controller manager adds a signature for each join token.
        Entry(Phase.BOOTSTRAP, "ConfigMap", "cluster-info", "kube-public", only=(("data", "kubeconfig"),)),
        *_role(Phase.BOOTSTRAP, "kubeadm:bootstrap-signer-clusterinfo", "kube-public"),
        *_role(Phase.BOOTSTRAP, "kubeadm:get-nodes", ""),
        *(
            Entry(Phase.BOOTSTRAP, "ClusterRoleBinding", f"kubeadm:{name}")
            for name in ("kubelet-bootstrap", "node-autoapprove-bootstrap", "node-autoapprove-certificate-rotation")
        ),
    )
}
KUBEADM_CONFIG = "ConfigMap/kubeadm-config"
KUBE_PROXY_CONFIG, KUBE_PROXY, COREDNS = "ConfigMap/kube-proxy", "DaemonSet/kube-proxy", "Deployment/coredns"


def as_list(objects: Iterable[Object]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})


REQUEST = as_list(entry.reference for entry in OBJECTS.values())
"""The input of `kubectl get --filename=-`."""


def by_key(objects: Iterable[Object]) -> dict[str, Object]:
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


def _at(value: Any, field: Field) -> Any:
    with contextlib.suppress(LookupError, TypeError):
        return functools.reduce(operator.getitem, field, value)
    return None


def _digest(key: str, live: Object) -> str:
    return plan.digest([_at(live, field) for field in OBJECTS[key].fields])


def _annotations(live: Object) -> Mapping[str, str]:
    return live["metadata"].get("annotations") or {}


def to_record(live: Mapping[str, Object], rewritten: Collection[str] = ()) -> list[Object]:
    """Returns the annotations for the objects that have none, and for those `rewritten` in place."""
    return [
        {**OBJECTS[key].reference, "metadata": {**OBJECTS[key].reference["metadata"], "annotations": {DIGEST: digest}}}
        for key, each in live.items()
        if OBJECTS[key].fields and WITHDRAWN not in _annotations(each)
        if (digest := _digest(key, each)) != (recorded := _annotations(each).get(DIGEST))
        if recorded is None or key in rewritten
    ]


def _is_another_controllers(live: Object) -> bool:
    """Whether a program, and not a person, has changed more than the status or the replicas."""
    managers = (each["manager"] for each in live["metadata"].get("managedFields", ()) if not each.get("subresource"))
    return not all(name.lower().startswith((*_OWN_MANAGERS, *_EDITORS)) for name in managers)


def _is_wanted(phase: Phase, settings: Cluster, live: Mapping[str, Object]) -> bool:
    patches = settings.kubeadm_patches.cluster_configuration
    if phase == Phase.KUBE_PROXY:
        # Unless the settings say otherwise, a pod network of the user's own may take kube-proxy's place.
        usual = settings.network in ("routed", "calico") or KUBE_PROXY in live
        return (usual if settings.kube_proxy is None else settings.kube_proxy) and not lookup(patches, "proxy.disabled")
    return phase != Phase.COREDNS or not lookup(patches, "dns.disabled")


def find(settings: Cluster, inventory: Collection[str] | None, objects: Iterable[Object]) -> list[Drift]:
    """Returns the drift of the cluster's objects. `inventory` has the keys of those that are Slipway's."""
    live = by_key(objects)
    watched = (each for each in OBJECTS.values() if each.key in (inventory or ()))
    return [
        found
        for entry in watched
        if _is_wanted(entry.phase, settings, live)
        for found in _differences(entry, live.get(entry.key), settings)
    ]


def _differences(entry: Entry, live: Object | None, settings: Cluster) -> Iterator[Drift]:
    what, key = f"the {entry.kind} {entry.name}", entry.key
    restarts = {KUBE_PROXY_CONFIG: "kube-proxy", KUBE_PROXY: "kube-proxy", COREDNS: "CoreDNS"}.get(key, "")
    if live is None:
        yield Drift(f"{what} is missing", Fix.CREATE_OBJECT, key, restarts if key == KUBE_PROXY_CONFIG else "")
        return
    is_edited = _annotations(live).get(DIGEST) not in (None, _digest(key, live))
    if is_edited and WITHDRAWN not in _annotations(live) and not _is_another_controllers(live):
        yield Drift(f"{what} was edited", Fix.RESTORE_OBJECT, key, restarts)
    if key == COREDNS and live["spec"].get("replicas") == 0:
        yield Drift(f"{what} is scaled to zero", Fix.SCALE_UP, key)
    # Calico's eBPF data plane turns kube-proxy off with a node selector.
    is_off = _at(live, ("status", "desiredNumberScheduled")) == 0 and _at(live, ("status", "observedGeneration"))
    if key == KUBE_PROXY and is_off and settings.network == "routed":
        yield Drift(f"{what} selects no node", Fix.SCALE_UP, key)


def repaired(found: Iterable[Drift], live: Object, wanted: Object) -> Object:
    """Returns a live object in which what was `found` to differ is as in kubeadm's manifest, and all else stays."""
    result = copy.deepcopy(live)
    result["metadata"].get("annotations", {}).pop(DIGEST, None)
    for each in found:
        scale = [("spec", "replicas")] if each.subject == COREDNS else [(*_POD, "nodeSelector"), (*_POD, "affinity")]
        for *parent, last in scale if each.fix == Fix.SCALE_UP else OBJECTS[each.subject].fields:
            _at(result, tuple(parent))[last] = _at(wanted, (*parent, last))
    return result
