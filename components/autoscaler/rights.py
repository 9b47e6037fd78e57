"""What the autoscaler may do. It simulates the scheduler, so it reads all that the scheduler does, and no Secret."""

from slipway.components.workloads import READ, Rule

_CORE = ["namespaces", "pods", "services", "replicationcontrollers", "persistentvolumes", "persistentvolumeclaims"]
_STORAGE = ["storageclasses", "csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"]

EVERYWHERE = [
    Rule("", ["nodes"], [*READ, "update"]),
    Rule("", ["pods/eviction"], ["create"]),
    Rule("", ["pods/status"], ["update"]),
    Rule("", ["events"], ["create", "patch"]),
    Rule("", _CORE, READ),
    Rule("apps", ["daemonsets", "replicasets", "statefulsets"], READ),
    Rule("batch", ["jobs", "cronjobs"], READ),
    Rule("policy", ["poddisruptionbudgets"], READ),
    Rule("storage.k8s.io", _STORAGE, READ),
    Rule("resource.k8s.io", ["deviceclasses", "resourceclaims", "resourceslices"], READ),
]
AT_HOME = [
    Rule("", ["configmaps"], [*READ, "create"]),
    Rule("", ["configmaps"], ["update", "delete"], ["cluster-autoscaler-status"]),
    Rule("coordination.k8s.io", ["leases"], ["create"]),
    Rule("coordination.k8s.io", ["leases"], ["get", "update"], ["cluster-autoscaler"]),
]
