"""Slipway's ComponentResources. They declare, and never act."""

import importlib
from typing import TYPE_CHECKING

from slipway.components.cluster.existing import ExistingCluster
from slipway.components.cluster.guard import DestroyGuard
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.cluster.kubeadm import KubeadmCluster
from slipway.components.machines.lab import LabMachines
from slipway.components.machines.machine import Machine

# Clouds and add-ons are imported on first use, so that a stack without them loads none of their SDKs.
_ADD_ONS = {
    "Applications": "applications",
    "AzureBastion": "machines.azure.bastion",
    "AzureCloudController": "machines.azure.controller",
    "AzureNetwork": "machines.azure.network",
    "AzureSite": "machines.azure.site",
    "BootkubeAssets": "bootkube.assets",
    "CalicoBgpPeers": "network.calico.bgp",
    "CalicoLoopback": "network.calico.loopback",
    "CalicoRelease": "network.calico.release",
    "CiliumAnnouncements": "network.cilium.announcements",
    "CiliumRelease": "network.cilium.release",
    "ClusterAutoscaler": "autoscaler",
    "Device": "machines.metal.device",
    "ExistingDevice": "machines.metal.device",
    "FileShare": "machines.azure.storage",
    "IcpDeployment": "icp.deployment",
    "JoinToken": "autoscaler",
    "KubeVip": "network.load_balancer.kube_vip",
    "LoadBalancer": "machines.azure.balancer",
    "ManagedIdentity": "machines.azure.identity",
    "MetalCloudController": "machines.metal.controller",
    "MetalLb": "network.load_balancer.metallb",
    "MetalProject": "machines.metal.project",
    "PublicAddress": "machines.azure.address",
    "ReservedIps": "machines.metal.addresses",
    "ScaleSet": "machines.azure.scale_set",
    "SecurityGroup": "machines.azure.security",
    "VirtualMachine": "machines.azure.vm",
}

if TYPE_CHECKING:
    from slipway.components.applications import Applications
    from slipway.components.autoscaler import ClusterAutoscaler, JoinToken
    from slipway.components.bootkube.assets import BootkubeAssets
    from slipway.components.icp.deployment import IcpDeployment
    from slipway.components.machines.azure.address import PublicAddress
    from slipway.components.machines.azure.balancer import LoadBalancer
    from slipway.components.machines.azure.bastion import AzureBastion
    from slipway.components.machines.azure.controller import AzureCloudController
    from slipway.components.machines.azure.identity import ManagedIdentity
    from slipway.components.machines.azure.network import AzureNetwork
    from slipway.components.machines.azure.scale_set import ScaleSet
    from slipway.components.machines.azure.security import SecurityGroup
    from slipway.components.machines.azure.site import AzureSite
    from slipway.components.machines.azure.storage import FileShare
    from slipway.components.machines.azure.vm import VirtualMachine
    from slipway.components.machines.metal.addresses import ReservedIps
    from slipway.components.machines.metal.controller import MetalCloudController
    from slipway.components.machines.metal.device import Device, ExistingDevice
    from slipway.components.machines.metal.project import MetalProject
    from slipway.components.network.calico.bgp import CalicoBgpPeers
    from slipway.components.network.calico.loopback import CalicoLoopback
    from slipway.components.network.calico.release import CalicoRelease
    from slipway.components.network.cilium.announcements import CiliumAnnouncements
    from slipway.components.network.cilium.release import CiliumRelease
    from slipway.components.network.load_balancer.kube_vip import KubeVip
    from slipway.components.network.load_balancer.metallb import MetalLb
else:

    def __getattr__(name: str) -> type:
        if name not in _ADD_ONS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_ADD_ONS[name]}"), name)


__all__ = [
    "Applications",
    "AzureBastion",
    "AzureCloudController",
    "AzureNetwork",
    "AzureSite",
    "BootkubeAssets",
    "CalicoBgpPeers",
    "CalicoLoopback",
    "CalicoRelease",
    "CiliumAnnouncements",
    "CiliumRelease",
    "ClusterAutoscaler",
    "ClusterHandle",
    "DestroyGuard",
    "Device",
    "ExistingCluster",
    "ExistingDevice",
    "FileShare",
    "IcpDeployment",
    "JoinToken",
    "KubeVip",
    "KubeadmCluster",
    "LabMachines",
    "LoadBalancer",
    "Machine",
    "ManagedIdentity",
    "MetalCloudController",
    "MetalLb",
    "MetalProject",
    "PublicAddress",
    "ReservedIps",
    "ScaleSet",
    "SecurityGroup",
    "VirtualMachine",
]
