"""The resources that keep a run from deleting volumes, or from taking their driver away."""

import asyncio
import re
from collections.abc import Iterator
from typing import Any

from slipway.contract import properties
from slipway.contract.azure import FILE_DRIVER, SHARE_KEYS_NAMESPACE, FileSharesSpec, VolumeGuardSpec
from slipway.contract.base import PropertyModel
from slipway.contract.properties import Change, Properties, is_known
from slipway.errors import SlipwayError
from slipway.maps import lookup
from slipway.provider.addons import kube
from slipway.provider.azure import login
from slipway.provider.azure.api import ResourceManager
from slipway.provider.runtime.handler import Handler, Operation

_MOST_SHOWN = 20
_NAMED_BY_AZURE = re.compile(r".+_[0-9a-f]{32}")
_OWN_ACCOUNT = re.compile(r"slipway[0-9a-f]{16}")
_REMEDY = (
    "Move those that you want to keep to another resource group, and delete the others. "
    "To delete them all with the group, set azure.deleteVolumes to true, and run `pulumi up` first."
)
_LATE_REMEDY = (
    "The group's resources still exist, but have left the stack's state. Delete its VMs, and move the volumes that you "
    "want to keep to another group. Then run `az group delete`, and `pulumi destroy` again."
)


def _listed(names: list[str]) -> str:
    more = [f"and {len(names) - _MOST_SHOWN} more"] if len(names) > _MOST_SHOWN else []
    return "".join(f"\n  {name}" for name in [*names[:_MOST_SHOWN], *more])


def volumes_in(api: ResourceManager, group: str) -> Iterator[str]:
    """Describes each disk, snapshot and file share in a resource group that the stack did not declare."""
    for disk in api.all_of(f"{group}/providers/Microsoft.Compute/disks"):
        # Azure names the disks that it creates with a VM.
        if not (disk.get("managedBy") and _NAMED_BY_AZURE.fullmatch(disk["name"])):
            claim = [
                (disk.get("tags") or {}).get(f"kubernetes.io-created-for-pvc-{key}") for key in ("namespace", "name")
            ]
            yield f"the disk {disk['name']}" + (f", of the claim {claim[0]}/{claim[1]}" if all(claim) else "")
    for snapshot in api.all_of(f"{group}/providers/Microsoft.Compute/snapshots"):
        yield f"the snapshot {snapshot['name']}"
    for account in api.all_of(f"{group}/providers/Microsoft.Storage/storageAccounts"):
        has_shares = lookup(account, "properties.primaryEndpoints.file")
        for share in api.all_of(f"{account['id']}/fileServices/default/shares") if has_shares else ():
            # Kubernetes puts shares into any account of the group, also into one that the stack made.
            if "pvc-" in share["name"] or not _OWN_ACCOUNT.fullmatch(account["name"]):
                yield f"the share {share['name']} in the storage account {account['name']}"


class VolumeGuard(Handler[VolumeGuardSpec, PropertyModel]):
    """Its deletion fails while the resource group holds volumes, which Azure would delete with the group."""

    spec, state = VolumeGuardSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["deleteVolumes"])

    async def create(self, op: Operation, spec: VolumeGuardSpec) -> PropertyModel:
        return PropertyModel()

    async def delete(self, op: Operation, spec: VolumeGuardSpec, state: PropertyModel) -> None:
        def find() -> list[str]:
            with login.logged_in(spec.provider_config) as api:
                return list(volumes_in(api, spec.group_id))

        if not spec.delete_volumes and (volumes := await asyncio.to_thread(find)):
            raise SlipwayError(
                f"Deleting the resource group {spec.group_id.rpartition('/')[2]} would delete these volumes:"
                + _listed(volumes),
                _LATE_REMEDY if spec.is_late else _REMEDY,
            )


def _key_namespace(volume: dict[str, Any]) -> str | None:
    """Where the driver itself reads a share's key. The kubelet reads a Secret that the volume refers to."""
    source = volume["spec"].get("csi")
    if not source or source.get("nodeStageSecretRef"):
        return None
    attributes = {key.lower(): value for key, value in source.get("volumeAttributes", {}).items()}
    if attributes.get("protocol") == "nfs":
        return None
    return str(attributes.get("secretnamespace") or attributes.get("csi.storage.k8s.io/pvc/namespace") or "default")


class FileSharesGuard(Handler[FileSharesSpec, PropertyModel]):
    """Refuses settings with which the cluster's file shares could no longer be mounted."""

    spec, state = FileSharesSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["enabled", "namespaces"])

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        await self.preview_update(op, news)
        return {}

    async def preview_update(self, op: Operation, news: Properties) -> None:
        if is_known(news["kubeconfig"]):
            await self.create(op, FileSharesSpec.model_validate(news))

    async def update(
        self, op: Operation, spec: FileSharesSpec, state: PropertyModel, old: FileSharesSpec
    ) -> PropertyModel:
        return await self.create(op, spec)

    async def create(self, op: Operation, spec: FileSharesSpec) -> PropertyModel:
        with kube.Kube(spec.kubeconfig) as api:
            volumes = (await api.request("GET", "/api/v1/persistentvolumes"))["items"]
        shares = {
            volume["metadata"]["name"]: _key_namespace(volume)
            for volume in volumes
            if lookup(volume, "spec.csi.driver") == FILE_DRIVER or "azureFile" in volume["spec"]
        }
        if broken := [name for name, at in shares.items() if not spec.enabled or at not in (None, *spec.namespaces)]:
            namespaces = sorted({at for at in shares.values() if at} - {SHARE_KEYS_NAMESPACE})
            raise SlipwayError(
                "These volumes are Azure file shares, which could no longer be mounted:" + _listed(sorted(broken)),
                f"Set azure.fileShares to {{secretNamespaces: [{', '.join(namespaces)}]}}, or delete these volumes.",
            )
        return PropertyModel()
