"""The resources that log in to Azure's machines, to check their data disks and to write their SSH keys."""

from slipway.contract import properties
from slipway.contract.azure import InstanceKeysSpec, VmSetupSpec, VmSetupState
from slipway.contract.base import PropertyModel
from slipway.contract.kubeadm import Access
from slipway.contract.properties import Change, Properties
from slipway.errors import UnreachableError
from slipway.host import files
from slipway.provider.addons import kube
from slipway.provider.runtime.handler import Handler, Operation, gather_all
from slipway.settings.pools import AUTOSCALED


class VmSetup(Handler[VmSetupSpec, VmSetupState]):
    spec, state = VmSetupSpec, VmSetupState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        replaced = properties.changes(olds, news, ["machineId"], replaces=True)
        return replaced + properties.changes(olds, news, ["keys", "metadataService"])

    async def create(self, op: Operation, spec: VmSetupSpec) -> VmSetupState:
        await op.step("connecting")
        link = await op.remote(spec.name, Access(login=spec.login)).connect(wait=300, booting=True)
        await op.step("checking the data disks")
        remote = op.remote(spec.name, Access(login=spec.login, host_keys=link.host_keys))
        if unmounted := (await remote.run("azure-mounts", mounts=" ".join(spec.mounts), limit=1500)).split():
            await op.warn(
                f"{spec.name} runs without its data disk at {', '.join(unmounted)}. Mount it, or replace the VM."
            )
        return await self.update(op, spec, VmSetupState(host_keys=link.host_keys), spec)

    async def update(self, op: Operation, spec: VmSetupSpec, state: VmSetupState, old: VmSetupSpec) -> VmSetupState:
        await op.step("writing the SSH keys")
        remote = op.remote(spec.name, Access(login=spec.login, host_keys=state.host_keys))
        link = await remote.connect(wait=20)
        await remote.run("azure-keys", user=str(spec.login.user), keys=spec.keys)
        if spec.metadata_service:
            await op.step("blocking the metadata service for pods")
            unit = files.metadata_block(spec.metadata_service).values
            await remote.run("icp/metadata", limit=900, **unit)
        return VmSetupState(host_keys=link.host_keys)


class InstanceKeys(Handler[InstanceKeysSpec, PropertyModel]):
    """Writes the keys on the autoscaled nodes that are running. A new one writes them itself when it boots."""

    spec, state = InstanceKeysSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["keys"])

    async def update(
        self, op: Operation, spec: InstanceKeysSpec, state: PropertyModel, old: InstanceKeysSpec
    ) -> PropertyModel:
        return await self.create(op, spec)

    async def create(self, op: Operation, spec: InstanceKeysSpec) -> PropertyModel:
        selector = ",".join(f"{key}={value}" for key, value in AUTOSCALED.items())
        with kube.Kube(spec.kubeconfig) as api:
            nodes = (await api.request("GET", "/api/v1/nodes", labelSelector=selector))["items"]

        async def write(name: str, address: str) -> None:
            remote = op.remote(name, Access(login=spec.login.model_copy(update={"address": address})))
            try:
                await remote.run("azure-keys", user=str(spec.login.user), keys=spec.keys)
            except UnreachableError:  # the autoscaler may have just deleted it
                await op.warn(f"{name} does not answer, so it keeps its SSH keys. If it still exists, delete it.")

        await op.step("writing the SSH keys")
        await gather_all(
            *(
                write(node["metadata"]["name"], address["address"])
                for node in nodes
                for address in node["status"].get("addresses", [])
                if address["type"] == "InternalIP"
            )
        )
        return PropertyModel()
