"""DaemonSets that put the routes to routers behind a gateway into the kernel.

A BGPPeer's `reachableBy` is not enough after a reboot. BIRD starts in graceful restart, and so writes no route until
its sessions are up or four minutes have passed, while those sessions need the route.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from slipway.components import kubernetes
from slipway.components.network.calico.objects import Spec
from slipway.components.network.calico.release import CalicoRelease


@dataclass(frozen=True, kw_only=True)
class Route:
    peer: str
    router: pulumi.Input[str]
    gateway: pulumi.Input[str | None]
    """It resolves to None if the router turns out to be on the node's own network."""
    node: str | None
    """The one node that needs the route. Without it, all nodes with the labels of `selector` do."""
    selector: Mapping[str, str]


def declare(name: str, calico: CalicoRelease, routes: Sequence[Route], opts: pulumi.ResourceOptions) -> None:
    """Declares one DaemonSet for all routes of single nodes, and one for each route that nodes share.

    They run the image of calico-node, which every node has.
    """
    namespace = calico.settings.node_namespace
    # The id is unknown in the preview of a first run, when there is no DaemonSet to read yet.
    found = pulumi.Output.all(*(each.id for each in calico.ready if isinstance(each, pulumi.CustomResource)))
    running = k8s.apps.v1.DaemonSet.get(
        f"{name}-calico-node", found.apply(lambda _: f"{namespace}/calico-node"), opts=opts
    ).spec.apply(lambda spec: spec["template"]["spec"])

    groups: dict[str, list[Route]] = {}
    for route in routes:
        groups.setdefault("" if route.node else route.peer, []).append(route)
    for peer, group in groups.items():
        labels = {"app.kubernetes.io/name": "calico-router-routes", "slipway/peer": peer}
        metadata = {"name": f"{name}-routes-{peer}".rstrip("-"), "namespace": namespace}
        spec = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": _pod(running, group)},
        }
        body = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": spec}
        kubernetes.declare(metadata["name"], body, opts)


def _pod(calico_node: pulumi.Output[Any], routes: Sequence[Route]) -> Spec:
    table = pulumi.Output.all(*([route.node or "*", route.router, route.gateway] for route in routes))
    script = (resources.files("slipway") / "scripts/router-routes-pod.sh").read_text()
    container = {
        "name": "routes",
        "image": calico_node.apply(
            lambda pod: next(each["image"] for each in pod["containers"] if each["name"] == "calico-node")
        ),
        "command": ["/bin/sh", "-c", script.replace("$", "$$")],
        "env": [
            {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
            {"name": "ROUTES", "value": table.apply(lambda rows: "\n".join(" ".join(row) for row in rows if all(row)))},
        ],
        "resources": {"requests": {"cpu": "1m", "memory": "8Mi"}},
        "securityContext": {
            "runAsUser": 0,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"], "add": ["NET_ADMIN"]},
        },
    }
    pod = {
        "containers": [container],
        "imagePullSecrets": calico_node.apply(
            lambda pod: [{"name": each["name"]} for each in pod.get("image_pull_secrets") or []] or None
        ),
        "hostNetwork": True,
        "automountServiceAccountToken": False,
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "nodeSelector": {"kubernetes.io/os": "linux", **({} if routes[0].node else routes[0].selector)},
    }
    if nodes := sorted({route.node for route in routes if route.node}):
        terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]} for node in nodes]
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        pod["affinity"] = {"nodeAffinity": required}
    return pod
