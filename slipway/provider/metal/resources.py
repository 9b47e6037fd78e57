"""What a stack needs of Metal beyond pulumi-equinix-metal: BGP on what exists, and clearing up after controllers."""

import secrets

from slipway.contract import metal as contract
from slipway.contract import properties
from slipway.contract.base import PropertyModel
from slipway.contract.metal import (
    AddressesSpec,
    AddressesState,
    BgpSpec,
    DevicesSpec,
    DevicesState,
    InProject,
    SessionSpec,
    SessionState,
)
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.provider.addons import kube
from slipway.provider.metal.api import Metal, MetalError
from slipway.provider.runtime.handler import Handler, Operation
from slipway.settings.metal import CLUSTER_TAG, POOL_TAG

_CONTROLLERS_TAG = "usage=cloud-provider-equinix-metal-auto"


def _api(spec: InProject) -> Metal:
    return Metal(spec.auth_token.get_secret_value())


class ProjectBgp(Handler[BgpSpec, PropertyModel]):
    """BGP on a project that exists. Metal cannot turn it off again, so a delete does nothing."""

    spec, state = BgpSpec, PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["projectId", "asn", "password"])

    async def create(self, op: Operation, spec: BgpSpec) -> PropertyModel:
        project, password = f"/projects/{spec.project_id}", spec.password and spec.password.get_secret_value()
        config = await _api(spec).get(f"{project}/bgp-config")
        if config is None:
            raise SlipwayError(f"Metal has no project {spec.project_id}.", "Check metal.projectId and metal.authToken.")
        if not config.get("id") or config.get("status") == "disabled":
            wanted = {"deployment_type": "local", "asn": spec.asn} | ({"md5": password} if password else {})
            await _api(spec).request("POST", f"{project}/bgp-configs", wanted)
        elif config.get("status") == "requested":
            raise SlipwayError("Metal has not yet approved BGP for this project.", "Run this again once it has.")
        elif config["asn"] != spec.asn:
            cause = f"The project's AS number is {config['asn']}, and Metal cannot change it."
            raise SlipwayError(cause, f"Set `bgp.asn: {config['asn']}`.")
        elif password and password != config.get("md5"):
            raise SlipwayError(
                "The project has another BGP password, or none, and Metal cannot change that.",
                "Remove metal.bgpPassword: Slipway then uses the project's.",
            )
        return PropertyModel()

    async def update(self, op: Operation, spec: BgpSpec, state: PropertyModel, old: BgpSpec) -> PropertyModel:
        return await self.create(op, spec)


class DeviceSession(Handler[SessionSpec, SessionState]):
    """The IPv4 session of a device that exists. One that was there already is used, and stays."""

    spec, state = SessionSpec, SessionState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["deviceId"], replaces=True)

    async def _has_one(self, spec: SessionSpec) -> bool:
        listed = await _api(spec).get(f"/devices/{spec.device_id}/bgp/sessions") or {}
        return any(session["address_family"] == "ipv4" for session in listed.get("bgp_sessions", []))

    async def create(self, op: Operation, spec: SessionSpec) -> SessionState:
        if await self._has_one(spec):
            return SessionState()
        session = await _api(spec).request(
            "POST", f"/devices/{spec.device_id}/bgp/sessions", {"address_family": "ipv4"}
        )
        return SessionState(session_id=session["id"])

    async def read(self, op: Operation, spec: SessionSpec, state: SessionState) -> SessionState | None:
        return state if await self._has_one(spec) else None

    async def delete(self, op: Operation, spec: SessionSpec, state: SessionState) -> None:
        if state.session_id:
            await _api(spec).delete(f"/bgp/sessions/{state.session_id}")


class AutoscaledDevices(Handler[DevicesSpec, DevicesState]):
    """Owns the devices that the autoscaler creates for one pool, and deletes them when it is deleted."""

    spec, state = DevicesSpec, DevicesState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["projectId", "pool"], replaces=True)

    async def create(self, op: Operation, spec: DevicesSpec) -> DevicesState:
        return DevicesState(cluster_name=f"{spec.cluster}-{secrets.token_hex(4)}")

    async def delete(self, op: Operation, spec: DevicesSpec, state: DevicesState) -> None:
        try:
            await self._delete_all(op, spec, state)
        except MetalError as error:
            if error.status == 401:
                error.remedy += " A pool that has left the file keeps its old key: put it back for one run."
            raise

    async def _delete_all(self, op: Operation, spec: DevicesSpec, state: DevicesState) -> None:
        tags, reasons = {CLUSTER_TAG + state.cluster_name, POOL_TAG + spec.pool}, {}
        # Metal may refuse to delete a device until it has been provisioned.
        async for _ in retry.poll(1800, pause=5):
            devices = await _api(spec).all_of(f"/projects/{spec.project_id}/devices", "devices")
            left = [each for each in devices if tags <= {*each["tags"]} and each["state"] != "deprovisioning"]
            if not left:
                return
            await op.step(f"deleting {len(left)} autoscaled devices")
            if locked := sorted(each["hostname"] for each in left if each.get("locked")):
                reasons = dict.fromkeys(locked, "it is locked")
                left = [each for each in left if not each.get("locked")]
                if not left:
                    break
            for device in left:
                try:
                    await _api(spec).delete(f"/devices/{device['id']}")
                except MetalError as error:
                    if error.status != 422:
                        raise
                    reasons[device["hostname"]] = error.message
        raise SlipwayError(
            "\n".join(["These autoscaled devices are still billed:", *(f"  {k}: {v}" for k, v in reasons.items())]),
            "Unlock or delete them in Metal's console, and run this again.",
        )


class ControllerAddresses(Handler[AddressesSpec, AddressesState]):
    """Owns the addresses that the cloud controller reserves, which it would release only with their Services."""

    spec, state = AddressesSpec, AddressesState

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return properties.changes(olds, news, ["projectId", "clusterId"], replaces=True)

    async def create(self, op: Operation, spec: AddressesSpec) -> AddressesState:
        with kube.Kube(spec.kubeconfig) as api:
            namespace = await api.request("GET", "/api/v1/namespaces/kube-system")
        return AddressesState(cluster_tag=f"cluster={namespace['metadata']['uid']}")

    async def delete(self, op: Operation, spec: AddressesSpec, state: AddressesState) -> None:
        for block in await _api(spec).all_of(f"/projects/{spec.project_id}/ips", "ip_addresses"):
            if {_CONTROLLERS_TAG, state.cluster_tag} <= {*block.get("tags", [])}:
                await op.step(f"releasing {block['address']}")
                await _api(spec).delete(f"/ips/{block['id']}")


HANDLERS = {
    contract.PROJECT_BGP: ProjectBgp(),
    contract.DEVICE_SESSION: DeviceSession(),
    contract.AUTOSCALED_DEVICES: AutoscaledDevices(),
    contract.CONTROLLER_ADDRESSES: ControllerAddresses(),
}
