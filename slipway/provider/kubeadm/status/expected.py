"""What should be running, according to a stack's state."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from typing import Any, NamedTuple

from slipway.contract import tokens
from slipway.contract.kubeadm import ClusterSpec, ClusterState, HostSpec, HostState, NodeSpec
from slipway.maps import lookup
from slipway.settings.backup import Backup

Resource = Mapping[str, Any]
_KIND = "(DaemonSet|Deployment|StatefulSet)"


class Workload(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"the {self.kind} " + f"{self.namespace}/{self.name}".removeprefix("kube-system/")

    @property
    def path(self) -> str:
        return f"/apis/apps/v1/namespaces/{self.namespace}/{self.kind.lower()}s/{self.name}"


KUBE_PROXY = Workload("DaemonSet", "kube-system", "kube-proxy")
COREDNS = Workload("Deployment", "kube-system", "coredns")


def add_on_workloads(resources: Sequence[Resource]) -> list[Workload]:
    """Returns the workloads that the stack declares, that its charts install, or that it has waited for."""

    def of(resource: Resource) -> Iterator[Workload]:
        outputs = resource.get("outputs", {})
        if declared := re.fullmatch(f"kubernetes:apps/v1:{_KIND}", resource["type"]):
            namespace, _, name = resource.get("id", "").rpartition("/")
            yield Workload(declared[1], namespace or "default", name)
        elif resource["type"] == "kubernetes:helm.sh/v3:Release":
            for key, names in (outputs.get("resourceNames") or {}).items():
                if installed := re.fullmatch(rf"{_KIND}\.apps/apps/v1", key):
                    for namespace, _, name in (each.rpartition("/") for each in names):
                        yield Workload(installed[1], namespace or outputs.get("namespace") or "default", name)
        elif resource["type"] == tokens.WAIT:
            yield from (Workload(**each) for each in resource["inputs"].get("workloads") or ())
        elif resource["type"] in tokens.ADD_ONS:
            yield from (Workload(*each.split("/")) for each in outputs.get("workloads") or ())

    return sorted({workload for resource in resources for workload in of(resource) if workload.name})


@dataclass(frozen=True)
class Expected:
    """A kubeadm cluster as the last `pulumi up` left it."""

    spec: ClusterSpec
    state: ClusterState
    nodes: Mapping[str, NodeSpec] = field(default_factory=dict)
    """A node whose first join has not begun is only in the roster."""
    add_ons: Sequence[Workload] = ()
    hosts: Mapping[str, tuple[HostSpec, HostState]] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: ClusterSpec, state: ClusterState, resources: Sequence[Resource]) -> "Expected":
        nodes = [NodeSpec.model_validate(each["inputs"]) for each in resources if each["type"] == tokens.NODE]
        hosts = {
            each["inputs"]["name"]: (HostSpec.model_validate(each["inputs"]), HostState.model_validate(each["outputs"]))
            for each in resources
            if each["type"] == tokens.HOST
        }
        return cls(spec, state, {node.name: node for node in nodes}, add_on_workloads(resources), hosts)

    @functools.cached_property
    def away(self) -> set[str]:
        """The nodes in maintenance, about which nothing is a fault."""
        return {name for name, member in self.spec.roster.items() if member.in_maintenance}

    def version_of(self, name: str) -> str:
        is_held_back = self.spec.roster[name].held_back and name in self.nodes
        return self.nodes[name].version if is_held_back else self.spec.version

    @property
    def backup(self) -> Backup | None:
        return next((spec.backup for spec in self.nodes.values() if spec.backup), None)

    @property
    def api_service(self) -> str:
        """The address of the Service `kubernetes`."""
        return str(IPv4Network(self.spec.settings.service_cidr)[1])

    @property
    def api_service_name(self) -> str:
        return f"kubernetes.default.svc.{self.spec.settings.dns_domain}"

    def _installs(self, add_on: str, section: str) -> bool:
        patches = self.spec.settings.kubeadm_patches
        is_skipped = not {"addon", f"addon/{add_on}"}.isdisjoint(patches.init_configuration.get("skipPhases") or ())
        return not (is_skipped or lookup(patches.cluster_configuration, f"{section}.disabled"))

    @property
    def workloads(self) -> list[Workload]:
        own = {
            KUBE_PROXY: self.spec.settings.kube_proxy is not False and self._installs("kube-proxy", "proxy"),
            COREDNS: self._installs("coredns", "dns"),
        }
        return sorted({*self.add_ons, *(workload for workload, is_installed in own.items() if is_installed)})
