"""A Node's labels, taints and annotations. One annotation records which are ours, so others' are left alone."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from slipway.contract.kubeadm import NodeSpec
from slipway.provider.kubeadm.observe.cluster_facts import NodeFacts
from slipway.settings.nodes import parse_taint

OWNED = "slipway/owned"
CORDONED = "slipway/cordoned"
DRAIN_REASON = "slipway/drain-reason"
NEXT_HOOK = "slipway/next-hook"
_ROLE = "node-role.kubernetes.io/control-plane"
_NO_BALANCING = "node.kubernetes.io/exclude-from-external-load-balancers"


@dataclass(frozen=True)
class NodeMetadata:
    labels: Mapping[str, str]
    taints: Sequence[str]
    annotations: Mapping[str, str] = field(default_factory=dict)


def is_drained(node: NodeFacts) -> bool:
    """Whether Slipway has drained the node, and has yet to uncordon it or to run the hooks that follow."""
    return CORDONED in node.annotations or NEXT_HOOK in node.annotations


def is_in_maintenance(node: NodeFacts) -> bool:
    return node.annotations.get(DRAIN_REASON) == "maintenance"


def reserved(control_plane: bool, schedulable: bool) -> NodeMetadata:
    """Returns the labels and taints that kubeadm puts on a control plane."""
    if not control_plane:
        return NodeMetadata({}, [])
    return (
        NodeMetadata({_ROLE: ""}, [])
        if schedulable
        else NodeMetadata({_ROLE: "", _NO_BALANCING: ""}, [f"{_ROLE}:NoSchedule"])
    )


def wanted(spec: NodeSpec) -> NodeMetadata:
    base = reserved(spec.role == "control-plane", spec.schedulable)
    taints = {_taint_key(parse_taint(taint)): taint for taint in [*base.taints, *spec.taints]}
    labels = {**base.labels, **spec.labels, **spec.settings.containerd.labels}
    return NodeMetadata(labels, sorted(taints.values()), spec.annotations)


def _taint_key(taint: Mapping[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _edits(present: Mapping[str, str], owned: Iterable[str], wanted: Mapping[str, str]) -> dict[str, str | None]:
    """A merge patch of labels or annotations. None removes a key that was ours and is no longer wanted."""
    edits: dict[str, str | None] = {**dict.fromkeys(owned), **wanted}
    return {key: value for key, value in edits.items() if present.get(key) != value}


def patch(node: NodeFacts, metadata: NodeMetadata) -> dict[str, Any] | None:
    """A merge patch that fails if the Node changed meanwhile, or None if there is nothing to do."""
    kubeadm = reserved(_ROLE in metadata.labels, schedulable=False)
    owned = json.loads(node.annotations.get(OWNED, "null")) or {
        "labels": kubeadm.labels,
        "taints": kubeadm.taints,
    }
    ours = [parse_taint(taint) for taint in metadata.taints]
    record = {"labels": sorted(metadata.labels), "taints": sorted(map(_taint_key, ours))}
    if metadata.annotations:
        record["annotations"] = sorted(metadata.annotations)
    labels = _edits(node.labels, owned["labels"], metadata.labels)
    annotations = _edits(
        node.annotations, owned.get("annotations", ()), {**metadata.annotations, OWNED: json.dumps(record)}
    )
    taint_keys = {*owned["taints"], *map(_taint_key, ours)}
    held = sorted(
        text for text, taint in zip(node.taint_texts, node.taints, strict=True) if _taint_key(taint) in taint_keys
    )
    if not labels and not annotations and held == sorted(metadata.taints):
        return None
    return {
        "metadata": {
            "resourceVersion": node.resource_version,
            "labels": labels,
            "annotations": annotations,
        },
        "spec": {"taints": [taint for taint in node.taints if _taint_key(taint) not in taint_keys] + ours},
    }


def differences(node: NodeFacts, metadata: NodeMetadata) -> list[str]:
    labels = [
        f"the label {key} is {repr(node.labels[key]) if key in node.labels else 'missing'}"
        for key, value in metadata.labels.items()
        if node.labels.get(key) != value
    ]
    # An annotation's value can be long, or a secret.
    annotations = [
        f"the annotation {key} {'has another value' if key in node.annotations else 'is missing'}"
        for key, value in metadata.annotations.items()
        if node.annotations.get(key) != value
    ]
    taints = [f"the taint {taint} is missing" for taint in metadata.taints if taint not in node.taint_texts]
    return labels + annotations + taints
