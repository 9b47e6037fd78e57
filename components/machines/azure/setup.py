"""Declares what Slipway does on Azure's machines over SSH, apart from installing a cluster."""

from collections.abc import Sequence
from dataclasses import replace

import pulumi

from slipway.components.cluster import api_resource
from slipway.components.cluster.handle import ClusterHandle
from slipway.components.machines.azure import resources
from slipway.components.machines.azure.site import AzureSite
from slipway.components.machines.machine import Machine
from slipway.components.plugin import Args
from slipway.contract.azure import InstanceKeysSpec, VmSetupSpec
from slipway.settings.azure import VmOptions


def set_up(
    site: AzureSite, machine: Machine, options: VmOptions, parent: pulumi.Resource, *, block_metadata: bool = False
) -> Machine:
    """Checks a VM's data disks and keeps its SSH keys current. Whatever logs in to the result waits for that.

    With `block_metadata`, it also keeps pods from the metadata service. A kubeadm cluster does that itself.
    """
    args = Args(
        VmSetupSpec,
        name=machine.name,
        login=machine.login(),
        machine_id=machine.id,
        keys=site.authorized_keys,
        mounts=sorted(options.data_disks or {}),
        metadata_service=list(machine.metadata_service) if block_metadata else None,
    )
    done = resources.VmSetup(machine.name, args, site.plugin_options(parent))
    return replace(machine, address=pulumi.Output.all(machine.address, done.urn).apply(lambda known: str(known[0])))


def instance_keys(
    site: AzureSite, bastion: Machine, cluster: ClusterHandle, after: Sequence[pulumi.Resource]
) -> pulumi.Resource:
    instance = Machine(name="", address="", user=site.user, private_key=site.private_key, bastion=bastion)
    args = Args(InstanceKeysSpec, **api_resource.access(cluster), login=instance.login(), keys=site.authorized_keys)
    return resources.InstanceKeys("azure", args, api_resource.options(cluster, None, after))
