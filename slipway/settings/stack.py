"""The root model, with one field for each section of a stack file."""

import functools
from ipaddress import IPv4Network, IPv6Network
from typing import Annotated, Any

from pydantic import Field, model_validator

from slipway import features
from slipway.settings.applications import Manifests, Releases
from slipway.settings.autoscaler import Autoscaler
from slipway.settings.azure import Azure
from slipway.settings.backup import Backup
from slipway.settings.bgp import Bgp
from slipway.settings.bootkube import Bootkube
from slipway.settings.calico import Calico
from slipway.settings.cilium import Cilium
from slipway.settings.cluster import Cluster, Network
from slipway.settings.core.base import Model, Path
from slipway.settings.core.scalars import Text, short_for
from slipway.settings.core.short_forms import ShortForm
from slipway.settings.hetzner import Hetzner
from slipway.settings.hosts.containerd import HostContainerd
from slipway.settings.icp import Icp
from slipway.settings.icp import groups as icp_groups
from slipway.settings.kubeconfig import Kubeconfig
from slipway.settings.lab import Lab
from slipway.settings.load_balancer import LoadBalancer, ObjectName
from slipway.settings.maintenance import Maintenance
from slipway.settings.metal import Metal
from slipway.settings.nodes import Node
from slipway.settings.pools import Pool
from slipway.settings.ssh import Ssh

_OrFile = ShortForm(lambda value: value, "string")
"""Only for the JSON Schema: `StackFile` has read the file before a model sees the section."""


def _named(title: str, section: object) -> str:
    return f"{len(section)} {title}{'' if len(section) == 1 else 's'}" if isinstance(section, dict) else title


class Settings(Model):
    cluster: Cluster | None = Field(None, description="A kubeadm cluster. A stack has this or `kubeconfig`.")
    kubeconfig: Annotated[Kubeconfig, short_for("file")] | None = Field(
        None, description="A cluster that exists already, which only gets add-ons. A lone path is short for `file`."
    )
    bootkube: Bootkube | None = Field(None, description="Boot assets. With `kubeconfig` they are also applied.")
    icp: Icp | None = Field(None, description="IBM Cloud Private, in place of `cluster`.")
    listed_nodes: Annotated[dict[Text, Node], _OrFile] = Field(
        {},
        alias="nodes",
        description="The cluster's nodes, by name, or the path of a YAML or JSON file that holds them. "
        "With `kubeconfig` they are optional, and only described.",
    )
    pools: dict[ObjectName, Pool] = Field(
        {}, description="Nodes that share their settings: servers that name the pool, or machines that Slipway makes."
    )
    ssh: Ssh = Field(default_factory=Ssh, description="How Slipway logs in to machines.")
    bgp: Bgp = Field(default_factory=Bgp, description="The routers that nodes announce their networks to.")
    calico: Calico | None = Field(None, description="Calico as the pod network.")
    cilium: Cilium | None = Field(None, description="Cilium as the pod network.")
    load_balancer: LoadBalancer | None = Field(None, description="Addresses for Services of type LoadBalancer.")
    charts: Releases = Field({}, description="Helm charts, by name, installed once the network is ready.")
    manifests: Manifests = Field({}, description="Sets of objects, by name. A lone path is short for `files`.")
    backup: Backup | None = Field(None, description="Encrypted archives of the cluster.")
    maintenance: Maintenance = Field(default_factory=Maintenance, description="Patching the nodes' systems.")
    autoscaler: Autoscaler | None = Field(None, description="Grows and shrinks the pools that have a `max`.")
    metal: Metal | None = Field(None, description="Makes the machines on Equinix Metal.")
    azure: Azure | None = Field(None, description="Makes the machines on Azure.")
    hetzner: Hetzner | None = Field(None, description="Makes the machines on Hetzner Cloud.")
    lab: Lab | None = Field(None, description="Makes the machines on this computer.")

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, data: Any) -> Any:
        for source in features.MACHINE_SOURCES if isinstance(data, dict) else ():
            if source.defaults and data.get(source.section) is not None:
                data = source.defaults(data)
        return data

    @property
    def machine_source(self) -> features.MachineSource | None:
        """The row of the feature that makes the machines, or None for the user's own servers."""
        return next((row for row in features.MACHINE_SOURCES if row.of(self)), None)

    @property
    def cloud(self) -> features.Cloud | None:
        return next((row for row in features.CLOUDS if row.of(self)), None)

    @functools.cached_property
    def nodes(self) -> dict[str, Node]:
        """The fixed nodes: those that are listed, each with its pool's settings, and those of counted pools."""
        listed = {
            name: self.pools[node.pool].member(node) if node.pool and node.pool in self.pools else node
            for name, node in self.listed_nodes.items()
        }
        counted = {name: node for key, pool in self.pools.items() for name, node in pool.nodes(key).items()}
        return listed | {name: node for name, node in counted.items() if name not in listed}

    @property
    def autoscaled_pools(self) -> dict[str, Pool]:
        """The autoscaled pools, with their runtimes' labels so that the autoscaler can grow an empty one."""
        shared = self.cluster.containerd if self.cluster else HostContainerd()
        return {
            name: pool.model_copy(update={"labels": pool.labels | shared.under(pool.containerd).labels})
            for name, pool in sorted(self.pools.items())
            if pool.is_autoscaled
        }

    @property
    def most_nodes(self) -> int:
        return len(self.nodes) + sum(pool.max or 0 for pool in self.autoscaled_pools.values())

    @property
    def has_routers(self) -> bool:
        """Whether nodes peer with BGP routers. A cloud's routers only count if there are LoadBalancer addresses."""
        return bool(self.bgp.peers or (self.load_balancer and self.cloud and self.cloud.has_routers))

    @property
    def network(self) -> Network:
        """The pod network, or `none` if the stack does not know it."""
        if self.cilium or self.calico:
            return "cilium" if self.cilium else "calico"
        return (self.cluster.network or "routed") if self.cluster else "none"

    @property
    def installed_network(self) -> Network:
        """The pod network that the stack installs."""
        return "none" if self.calico and self.calico.attach else self.network

    @property
    def pod_cidr(self) -> str | None:
        section = self.cluster or self.icp or self.kubeconfig
        return section.pod_cidr if section else None

    @property
    def service_cidr(self) -> str | None:
        section = self.cluster or self.icp or self.kubeconfig
        return section.service_cidr if section else None

    @property
    def networks(self) -> dict[Path, IPv4Network]:
        """The pod and service networks, as far as they are known, by the path of their setting."""
        section = "cluster" if self.cluster else "icp" if self.icp else "kubeconfig"
        given = {"podCidr": self.pod_cidr, "serviceCidr": self.service_cidr}
        return {(section, key): IPv4Network(cidr) for key, cidr in given.items() if cidr}

    @property
    def pod_cidr_ipv6(self) -> str | None:
        section = self.cluster or self.kubeconfig
        return section.pod_cidr_ipv6 if section else None

    @property
    def ipv6_networks(self) -> dict[Path, IPv6Network]:
        """As `networks`. Empty unless the stack is dual-stack."""
        name, section = ("cluster", self.cluster) if self.cluster else ("kubeconfig", self.kubeconfig)
        given = {"podCidr": section.pod_cidr_ipv6, "serviceCidr": section.service_cidr_ipv6} if section else {}
        return {(name, key): IPv6Network(cidr) for key, cidr in given.items() if cidr}

    @property
    def control_planes(self) -> list[str]:
        return sorted(name for name, node in self.nodes.items() if node.role == "control-plane")

    @property
    def summary(self) -> str:
        named = [_named(row.title, section) for row in features.ADD_ONS if row.title and (section := row.of(self))]
        chosen = " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))
        tail = f", with {chosen}" if chosen else ""
        place = f" {source.place.format(source.of(self))}" if (source := self.machine_source) else ""
        if self.bootkube:
            applied = f", applied to an existing cluster{tail}" if self.kubeconfig else ""
            return f"boot assets for {self.bootkube.name}{applied}"
        if self.icp:
            return f"IBM Cloud Private on {icp_groups.summary(self.nodes)}{place}"
        if not self.cluster:
            return f"an existing cluster{tail}"
        control_planes = len(self.control_planes)
        counts = {"control plane": control_planes, "worker": len(self.nodes) - control_planes}
        nodes = " and ".join(f"{count} {role}{'' if count == 1 else 's'}" for role, count in counts.items())
        return f"Kubernetes {self.cluster.version} on {nodes}{place}{tail}"
