"""The image, disk and OS profiles that VMs and scale sets share."""

import base64
from collections.abc import Sequence

import pulumi
from pulumi_azure_native import compute

from slipway.components.machines.azure.identity import ManagedIdentity
from slipway.components.machines.azure.site import AzureSite
from slipway.host import shell
from slipway.settings.azure import Disk, VmOptions


def image(options: VmOptions) -> compute.ImageReferenceArgs:
    assert options.image
    if options.image.startswith("/"):
        return compute.ImageReferenceArgs(id=options.image)
    publisher, offer, sku, version = options.image.split(":")
    return compute.ImageReferenceArgs(publisher=publisher, offer=offer, sku=sku, version=version)


def plan(options: VmOptions) -> compute.PlanArgs | None:
    if not options.plan:
        return None
    publisher, product, name = options.plan.split(":")
    return compute.PlanArgs(publisher=publisher, product=product, name=name)


def linux(site: AzureSite, keys: Sequence[pulumi.Input[str]]) -> compute.LinuxConfigurationArgs:
    path = f"/home/{site.user}/.ssh/authorized_keys"
    return compute.LinuxConfigurationArgs(
        disable_password_authentication=True,
        ssh=compute.SshConfigurationArgs(
            public_keys=[compute.SshPublicKeyArgs(path=path, key_data=key) for key in keys]
        ),
    )


def data_disks(options: VmOptions) -> list[tuple[int, str, Disk]]:
    """Returns (LUN, mount point, disk) for each data disk. A folder comes before the folders within it."""
    return [(lun, path, disk) for lun, (path, disk) in enumerate(sorted((options.data_disks or {}).items()))]


def mounting(options: VmOptions) -> str:
    """The script that formats and mounts the data disks."""
    return shell.compose("azure-disks", {"mounts": [path for _, path, _ in data_disks(options)]})


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def grants(identities: Sequence[ManagedIdentity]) -> list[pulumi.Resource]:
    return [grant for identity in identities for grant in identity.grants]


def shape(options: VmOptions) -> dict[str, str]:
    """What Azure cannot change on a machine's disks, by the names of the settings."""
    assert options.os_disk
    disks = [f"{path} {disk.size} GiB {disk.type}" for _, path, disk in data_disks(options)]
    return {
        "image": str(options.image),
        "osDisk": f"{options.os_disk.size} GiB {options.os_disk.type}",
        "dataDisks": ", ".join(disks) or "none",
    } | ({"plan": options.plan} if options.plan else {})


def storage(options: VmOptions) -> compute.StorageProfileArgs:
    assert options.os_disk
    data = [
        compute.DataDiskArgs(
            lun=lun,
            create_option="Empty",
            delete_option="Delete",
            disk_size_gb=disk.size,
            # A cache that holds writes back would break etcd's durability.
            caching=compute.CachingTypes.NONE,
            managed_disk=compute.ManagedDiskParametersArgs(storage_account_type=disk.type),
        )
        for lun, _, disk in data_disks(options)
    ]
    return compute.StorageProfileArgs(
        image_reference=image(options),
        os_disk=compute.OSDiskArgs(
            create_option="FromImage",
            delete_option="Delete",
            disk_size_gb=options.os_disk.size,
            caching=compute.CachingTypes.READ_WRITE,
            managed_disk=compute.ManagedDiskParametersArgs(storage_account_type=options.os_disk.type),
        ),
        data_disks=data or None,
    )


def instance_storage(options: VmOptions) -> compute.VirtualMachineScaleSetStorageProfileArgs:
    """Returns a scale set's storage profile. An instance's disks always end with it."""
    assert options.os_disk
    managed = compute.VirtualMachineScaleSetManagedDiskParametersArgs
    data = [
        compute.VirtualMachineScaleSetDataDiskArgs(
            lun=lun, create_option="Empty", disk_size_gb=disk.size, managed_disk=managed(storage_account_type=disk.type)
        )
        for lun, _, disk in data_disks(options)
    ]
    system = compute.VirtualMachineScaleSetOSDiskArgs(
        create_option="FromImage",
        disk_size_gb=options.os_disk.size,
        caching=compute.CachingTypes.READ_WRITE,
        managed_disk=managed(storage_account_type=options.os_disk.type),
    )
    return compute.VirtualMachineScaleSetStorageProfileArgs(
        image_reference=image(options), os_disk=system, data_disks=data or None
    )


def console() -> compute.DiagnosticsProfileArgs:
    """Turns on boot diagnostics, so that Azure keeps a machine's console output."""
    return compute.DiagnosticsProfileArgs(boot_diagnostics=compute.BootDiagnosticsArgs(enabled=True))
