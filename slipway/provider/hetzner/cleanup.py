"""Deletes what the autoscaler, the cloud controller and the CSI driver have made, which Pulumi does not know of.

A destroy first marks what only the cluster can name. It deletes the fixed servers, which stops those three programs
whatever state the cluster is in. The cleanup follows, and then the network.
"""

from collections.abc import Callable
from typing import Any

from slipway.contract.base import PropertyModel
from slipway.contract.hetzner import GROUP_LABEL, AutoscaledServersSpec, CleanupMarksSpec, CleanupSpec
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.host import retry
from slipway.maps import lookup
from slipway.provider.addons import kube
from slipway.provider.addons.autoscaler.node_pool import NodePool
from slipway.provider.hetzner.api import PAUSE, Hetzner, Resource
from slipway.provider.runtime.handler import Handler, Operation
from slipway.settings.hetzner import labels

MARK = "slipway/delete-with"
"""Its value is the identity of the cluster that is being destroyed."""
SERVICE_LABEL = "hcloud-ccm/service-uid"
"""The cloud controller's, on its load balancers and their certificates."""
_DRIVER = "csi.hetzner.cloud"


def is_autoscaled_by(server: Resource, identity: str) -> bool:
    return bool(server["labels"].get(GROUP_LABEL, "").endswith(f"-{identity}"))


def _is_protected(resource: Resource) -> bool:
    return bool(resource["protection"]["delete"])


async def _delete_servers(op: Operation, api: Hetzner, selector: str, is_ours: Callable[[Resource], bool]) -> None:
    """Ends when none is listed any more, so it also outlasts a failed action, and a server that was being made."""
    async for _ in retry.poll(600, pause=2 * PAUSE):
        if not (left := list(filter(is_ours, await api.all_of("servers", label_selector=selector)))):
            return
        if all(map(_is_protected, left)):
            break
        await op.step(f"deleting {len(left)} autoscaled servers")
        for server in left:
            if server["status"] != "deleting" and not _is_protected(server):
                await api.delete("servers", server["id"])
    lines = (f"  {each['name']}: it is {'protected' if _is_protected(each) else each['status']}" for each in left)
    raise SlipwayError(
        "\n".join(["These autoscaled servers are still billed:", *lines]),
        "Lift their protection, or delete them, in Hetzner's console. Then run this again.",
    )


class _Record(Handler[Any, PropertyModel]):
    """A resource that only acts when it is deleted, and so must never be replaced."""

    state = PropertyModel

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        return []

    async def create(self, op: Operation, spec: Any) -> PropertyModel:
        return PropertyModel()


class AutoscaledServers(_Record):
    """The servers of one node group. When the group leaves a cluster that stays, they are drained and deleted."""

    spec = AutoscaledServersSpec

    async def delete(self, op: Operation, spec: AutoscaledServersSpec, state: PropertyModel) -> None:
        await NodePool().delete(op, spec, state)
        await _delete_servers(op, Hetzner(spec.token), f"{GROUP_LABEL}={spec.group}", lambda _: True)


async def _read_cluster(kubeconfig: str) -> tuple[list[Resource], list[Resource]]:
    """Returns its PersistentVolumes and its Services."""
    with kube.Kube(kubeconfig) as api:
        async for _ in retry.poll(20, pause=PAUSE):
            try:
                volumes = await api.request("GET", "/api/v1/persistentvolumes")
                return volumes["items"], (await api.request("GET", "/api/v1/services"))["items"]
            except SlipwayError as error:
                failure = error
    raise failure


async def _mark(api: Hetzner, kind: str, resource: Resource, identity: str | None) -> None:
    if resource["labels"].get(MARK) != identity:
        own = {key: value for key, value in (resource["labels"] | {MARK: identity}).items() if value is not None}
        await api.request("PUT", f"/{kind}/{resource['id']}", {"labels": own})


class CleanupMarks(_Record):
    """Its deletion marks the volumes with the Delete policy, and the Services' load balancers."""

    spec = CleanupMarksSpec

    async def create(self, op: Operation, spec: CleanupMarksSpec) -> PropertyModel:
        """Removes the marks of a destroy that was given up, since a volume's policy may change."""
        api = Hetzner(spec.token)
        for volume in await api.all_of("volumes", label_selector=f"{MARK}={spec.identity}"):
            await _mark(api, "volumes", volume, None)
        return PropertyModel()

    async def delete(self, op: Operation, spec: CleanupMarksSpec, state: PropertyModel) -> None:
        await op.step("reading the volumes' reclaim policies")
        try:
            volumes, services = await _read_cluster(spec.kubeconfig)
        except SlipwayError as error:
            await op.warn(f"Every volume is kept, because the cluster cannot tell their policies: {error.cause}")
            return
        api = Hetzner(spec.token)
        policies: dict[str, set[str]] = {}
        for each in volumes:
            if lookup(each, "spec.csi.driver") == _DRIVER:
                policy = each["spec"]["persistentVolumeReclaimPolicy"]
                policies.setdefault(each["spec"]["csi"]["volumeHandle"], set()).add(policy)
        for volume in await api.all_of("volumes"):
            goes = policies.get(str(volume["id"])) == {"Delete"}
            if volume["labels"].get(labels.CLUSTER) == spec.identity:
                await _mark(api, "volumes", volume, spec.identity if goes else None)
            elif str(volume["id"]) in policies:
                await op.warn(f"The volume {volume['name']} is kept and still billed: this stack did not make it.")
        # The controller may have made one, and failed to attach it to the network.
        uids = {each["metadata"]["uid"] for each in services}
        for balancer in await api.all_of("load_balancers", label_selector=SERVICE_LABEL):
            if balancer["labels"][SERVICE_LABEL] in uids and not balancer["private_net"]:
                await _mark(api, "load_balancers", balancer, spec.identity)


async def _name_kept(op: Operation, kept: list[str]) -> None:
    if kept:
        await op.warn("\n  ".join(["Kept, and billed until you delete it in Hetzner's console:", *sorted(kept)]))


def _described(volume: Resource) -> str:
    namespace, claim = (volume["labels"].get(f"pvc-{key}") for key in ("namespace", "name"))
    of_claim = f", of the claim {namespace}/{claim}" if claim else ""
    return f"the volume {volume['name']} (id {volume['id']}, {volume['size']:g} GB{of_claim})"


class Cleanup(_Record):
    """Its deletion needs only Hetzner's API."""

    spec = CleanupSpec

    async def delete(self, op: Operation, spec: CleanupSpec, state: PropertyModel) -> None:
        api = Hetzner(spec.token)
        await self._delete_balancers(op, api, spec)
        await _delete_servers(op, api, GROUP_LABEL, lambda server: is_autoscaled_by(server, spec.identity))
        await self._delete_volumes(op, api, spec)
        await self._check_no_server_is_left(api, spec)
        await self._check_network_is_empty(api, spec)

    async def _delete_balancers(self, op: Operation, api: Hetzner, spec: CleanupSpec) -> None:
        for balancer in await api.all_of("load_balancers", label_selector=SERVICE_LABEL):
            is_attached = any(str(each["network"]) == spec.network_id for each in balancer["private_net"])
            if not (is_attached or balancer["labels"].get(MARK) == spec.identity):
                continue
            if _is_protected(balancer):
                await _name_kept(op, [f"the load balancer {balancer['name']}, which is protected"])
                if is_attached:
                    await api.act("load_balancers", balancer, "detach_from_network", {"network": int(spec.network_id)})
                continue
            await op.step(f"deleting the load balancer {balancer['name']}")
            # Until the action ends, the balancer holds the network and its certificates.
            if action := await api.delete("load_balancers", balancer["id"]):
                await api.wait(action, "delete", balancer)
            if any(lookup(service, "http.certificates") for service in balancer["services"]):
                selector = f"{SERVICE_LABEL}={balancer['labels'][SERVICE_LABEL]}"
                for certificate in await api.all_of("certificates", label_selector=selector):
                    await api.delete("certificates", certificate["id"])

    async def _delete_volumes(self, op: Operation, api: Hetzner, spec: CleanupSpec) -> None:
        def goes(volume: Resource) -> bool:
            return volume["labels"].get(MARK) == spec.identity and not _is_protected(volume)

        # Volumes come off a deleted server a little later. One that stays attached is in use by someone else.
        async for _ in retry.poll(60, pause=2 * PAUSE):
            volumes = await api.all_of("volumes", label_selector=f"{labels.CLUSTER}={spec.identity}")
            if not any(volume["server"] for volume in filter(goes, volumes)):
                break
        kept = []
        for volume in volumes:
            if goes(volume) and not volume["server"]:
                await op.step(f"deleting the volume {volume['name']}")
                await api.delete("volumes", volume["id"])
            else:
                kept.append(_described(volume))
        await _name_kept(op, kept)

    async def _check_no_server_is_left(self, api: Hetzner, spec: CleanupSpec) -> None:
        """Pulumi has deleted those that it knows. The others stay, since someone may have taken them out of state."""
        if left := await api.all_of("servers", label_selector=f"{labels.CLUSTER}={spec.identity}"):
            raise SlipwayError(
                "These servers have the stack's label and are still billed, but Pulumi does not know them, "
                f"as after a run that was killed: {', '.join(each['name'] for each in left)}.",
                f"In Hetzner's console, delete them, or remove their label {labels.CLUSTER}. Then run this again.",
            )

    async def _check_network_is_empty(self, api: Hetzner, spec: CleanupSpec) -> None:
        """The subnet's deletion would wait for long, and then not say what holds it."""
        network = await api.get("networks", spec.network_id) or {}
        strangers = [
            f"the {kind.removesuffix('s').replace('_', ' ')} {each['name']}"
            for kind in ("servers", "load_balancers")
            for number in network.get(kind, [])
            if (each := await api.get(kind, number)) and each["labels"].get(labels.CLUSTER) != spec.identity
        ]
        if strangers:
            raise SlipwayError(
                f"The stack's network cannot be deleted, because it still holds {', '.join(strangers)}.",
                "The stack did not make these. Detach or delete them in Hetzner's console, and run this again.",
            )
