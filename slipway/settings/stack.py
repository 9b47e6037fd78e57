"""All sections of a stack."""

from typing import Any

from pydantic import Field, model_validator

from slipway.settings import versions
from slipway.settings.backup import Backup
from slipway.settings.base import Model
from slipway.settings.bgp import Bgp
from slipway.settings.cluster import Cluster
from slipway.settings.lab import Lab
from slipway.settings.nodes import Node
from slipway.settings.scalars import Text
from slipway.settings.ssh import Ssh


class Settings(Model):
    cluster: Cluster = Field(description="A kubeadm cluster.", examples=[{"version": "1.36.4"}])
    nodes: dict[Text, Node] = Field({}, description="The cluster's nodes, by name.")
    ssh: Ssh = Field(default_factory=Ssh, description="How Slipway logs in to machines.")
    bgp: Bgp = Field(default_factory=Bgp, description="The routers that nodes announce their networks to.")
    backup: Backup | None = Field(None, description="Encrypted archives of the cluster.")
    lab: Lab | None = Field(None, description="Makes the machines on this computer.")

    @model_validator(mode="before")
    @classmethod
    def _default_version_in_the_lab(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("lab") is None:
            return data
        cluster = data.get("cluster") or {}
        if isinstance(cluster, dict) and cluster.get("version") is None:
            return {**data, "cluster": {**cluster, "version": versions.LAB_VERSION}}
        return data

    @property
    def control_planes(self) -> list[str]:
        return sorted(name for name, node in self.nodes.items() if node.role == "control-plane")

    @property
    def summary(self) -> str:
        leaders = len(self.control_planes)
        counts = {"control plane": leaders, "worker": len(self.nodes) - leaders}
        nodes = " and ".join(f"{count} {role}{'' if count == 1 else 's'}" for role, count in counts.items())
        return f"Kubernetes {self.cluster.version} on {nodes}{' in the lab' if self.lab else ''}"
