"""Slipway's ComponentResources. They declare, and never act."""

from slipway.components.cluster.existing import ExistingCluster
from slipway.components.cluster.guard import DestroyGuard
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.cluster.kubeadm import KubeadmCluster
from slipway.components.machines.lab import LabMachines
from slipway.components.machines.machine import Machine

__all__ = ["ClusterHandle", "DestroyGuard", "ExistingCluster", "KubeadmCluster", "LabMachines", "Machine"]
