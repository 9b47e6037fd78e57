"""Slipway's ComponentResources. They declare, and never act."""

import importlib
from typing import TYPE_CHECKING

from slipway import process

with process.without_collection():  # every Pulumi command waits for these
    from slipway import features
    from slipway.components.cluster.existing import ExistingCluster
    from slipway.components.cluster.guard import DestroyGuard
    from slipway.components.cluster.handle import ClusterHandle
    from slipway.components.cluster.kubeadm import KubeadmCluster
    from slipway.components.machines.machine import Machine

# Clouds and add-ons are imported on first use, so that a stack without them loads none of their SDKs.
_MODULES = {name: module for row in features.ALL for name, module in row.components.items()}

if TYPE_CHECKING:
    from slipway.components.applications import Applications as Applications
    from slipway.components.autoscaler import ClusterAutoscaler as ClusterAutoscaler
    from slipway.components.autoscaler import JoinToken as JoinToken
    from slipway.components.bootkube.assets import BootkubeAssets as BootkubeAssets
    from slipway.components.icp.deployment import IcpDeployment as IcpDeployment
    from slipway.components.machines.azure.address import PublicAddress as PublicAddress
    from slipway.components.machines.azure.balancer import LoadBalancer as LoadBalancer
    from slipway.components.machines.azure.bastion import AzureBastion as AzureBastion
    from slipway.components.machines.azure.controller import AzureCloudController as AzureCloudController
    from slipway.components.machines.azure.identity import ManagedIdentity as ManagedIdentity
    from slipway.components.machines.azure.network import AzureNetwork as AzureNetwork
    from slipway.components.machines.azure.scale_set import ScaleSet as ScaleSet
    from slipway.components.machines.azure.security import SecurityGroup as SecurityGroup
    from slipway.components.machines.azure.site import AzureSite as AzureSite
    from slipway.components.machines.azure.storage import FileShare as FileShare
    from slipway.components.machines.azure.vm import VirtualMachine as VirtualMachine
    from slipway.components.machines.lab import LabMachines as LabMachines
    from slipway.components.machines.metal.addresses import ReservedIps as ReservedIps
    from slipway.components.machines.metal.controller import MetalCloudController as MetalCloudController
    from slipway.components.machines.metal.device import Device as Device
    from slipway.components.machines.metal.device import ExistingDevice as ExistingDevice
    from slipway.components.machines.metal.project import MetalProject as MetalProject
    from slipway.components.network.calico.bgp import CalicoBgpPeers as CalicoBgpPeers
    from slipway.components.network.calico.loopback import CalicoLoopback as CalicoLoopback
    from slipway.components.network.calico.release import CalicoRelease as CalicoRelease
    from slipway.components.network.cilium.announcements import CiliumAnnouncements as CiliumAnnouncements
    from slipway.components.network.cilium.release import CiliumRelease as CiliumRelease
    from slipway.components.network.load_balancer.kube_vip import KubeVip as KubeVip
    from slipway.components.network.load_balancer.metallb import MetalLb as MetalLb
else:

    def __getattr__(name: str) -> type:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


__all__ = ["ClusterHandle", "DestroyGuard", "ExistingCluster", "KubeadmCluster", "Machine"]
__all__ += list(_MODULES)
