"""A class for each of Slipway's resource types for Azure. `slipway.contract.azure` documents their inputs."""

from slipway.components.plugin import Resource
from slipway.contract import azure


class FileSharesGuard(Resource[azure.FileSharesSpec]):
    """A record that refuses settings with which the cluster's file shares could no longer be mounted."""

    token = azure.FILE_SHARES_GUARD


class InstanceKeys(Resource[azure.InstanceKeysSpec]):
    """The SSH keys on the autoscaled nodes that are running."""

    token = azure.INSTANCE_KEYS


class ProviderRegistration(Resource[azure.RegistrationSpec]):
    """The registration of a resource provider in the subscription. Deleting it changes nothing."""

    token = azure.PROVIDER_REGISTRATION


class VmSetup(Resource[azure.VmSetupSpec]):
    """A check of a VM's data disks, and its SSH keys."""

    token = azure.VM_SETUP


class VolumeGuard(Resource[azure.VolumeGuardSpec]):
    """A resource whose deletion fails while the resource group holds volumes."""

    token = azure.VOLUME_GUARD
