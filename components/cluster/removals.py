"""Keeps a run from ending the old kubeconfig while it removes something whose deletion needs that one.

Pulumi deletes last, with the kubeconfig in state, and it asks no provider about a deletion during a preview.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import pulumi

from slipway.components import own_stack
from slipway.contract import tokens
from slipway.maps import lookup
from slipway.settings.cluster import Cluster

_NOUNS = {
    tokens.CHART_RETENTION: "the chart {}",
    tokens.NODE_POOL: "the autoscaled pool {name}",
    tokens.KUBE_PROXY_REMOVAL: "Cilium's replacement of kube-proxy",
}


def _name(resource: Mapping[str, Any]) -> str:
    return str(resource["urn"].split("::", 3)[3])


def _title(resource: Mapping[str, Any], state: list[dict[str, Any]]) -> str | None:
    """Returns None for a provider through which nothing is left to delete."""
    if noun := _NOUNS.get(resource["type"]):
        return noun.format(_name(resource), name=lookup(resource, "inputs.name"))
    users = [each for each in state if each.get("provider", "").startswith(f"{resource['urn']}::")]
    names = [_name(each) for each in users if not each.get("retainOnDelete")]
    return f"Kubernetes resources such as {names[-1]}" if names else None


def _raised(settings: Cluster, issued: Mapping[str, Any]) -> Iterator[str]:
    if settings.kubeconfig_revision > (issued.get("kubeconfigRevision") or 1):
        yield "cluster.kubeconfigRevision"
    if settings.ca.revision > max(issued.get("caRevision") or 1, issued.get("caBegun") or 1):
        yield "cluster.ca.revision"


class Removals:
    """Notes what the program declares from now on, for the KubeadmCluster of this `name`."""

    def __init__(self, name: str, settings: Cluster) -> None:
        self._name, self._settings = name, settings
        self._declared: set[tuple[str, str]] = set()
        self._matter = settings.kubeconfig_revision > 1 or settings.ca.revision > 1
        if self._matter:
            pulumi.runtime.register_stack_transformation(lambda args: self._declared.add((args.type_, args.name)))

    def check(self) -> list[str]:
        """Refuses such removals in the run that raises a revision. In any later run, it returns them.

        A revocation or rotation that has begun cannot be taken back, and may have failed at the very thing that goes.
        """
        state = own_stack.state() if self._matter else []
        cluster = next((each for each in state if each["type"] == tokens.CLUSTER and _name(each) == self._name), None)
        if not cluster:
            return []
        going = [
            each
            for each in state
            if each["type"] in tokens.DELETED_BY_KUBECONFIG and (each["type"], _name(each)) not in self._declared
            # A program may declare providers of its own after this.
            if lookup(cluster, "inputs.clusterId") in (lookup(each, f"inputs.cluster{k}") for k in ("Id", "Identifier"))
        ]
        titles = sorted(filter(None, (_title(each, state) for each in going)), reverse=True)
        if titles and (raised := " and ".join(_raised(self._settings, cluster["outputs"]))):
            raise pulumi.RunError(
                f"This edit is refused: it raises {raised}, and removes {', '.join(titles)}. Pulumi deletes last, "
                "with the old kubeconfig, which would no longer work.\n"
                "Make these edits in two runs, in either order."
            )
        return titles
