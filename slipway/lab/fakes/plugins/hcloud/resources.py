"""The resources of the fake hcloud plugin."""

import asyncio
import base64
import contextlib
import hashlib

from pydantic.alias_generators import to_camel

from slipway.contract.properties import UNKNOWN, Properties
from slipway.errors import SlipwayError
from slipway.lab.fakes.plugins.hcloud.base import Named, Part, attachment, body_of
from slipway.lab.fakes.plugins.server import Values, unsupported
from slipway.provider.hetzner.api import Resource
from slipway.provider.runtime.handler import Operation, UnfinishedError
from slipway.provider.runtime.server import Handlers

_SHUTDOWN_SECONDS = 30


class SshKey(Named):
    kind, replaced_by = "ssh_keys", ("publicKey",)


class PlacementGroup(Named):
    kind, replaced_by = "placement_groups", ("type",)


class Network(Named):
    kind, replaced_by = "networks", ("ipRange",)


class NetworkSubnet(Part):
    kind, replaced_by = "networks", ("networkId", "type", "networkZone", "ipRange")

    async def make(self, spec: Values) -> str:
        await self.act(spec["networkId"], "add_subnet", body_of(spec, "type", "networkZone", "ipRange"))
        return f"{spec['networkId']}-{spec['ipRange']}"

    def outputs(self, spec: Values, record: Resource) -> Properties | None:
        return next(({"gateway": it["gateway"]} for it in record["subnets"] if it["ip_range"] == spec["ipRange"]), None)

    async def remove(self, spec: Values, state: Values) -> None:
        """For a subnet in use, the real provider tries again for many minutes. This one fails at once."""
        await self.act(state["id"], "delete_subnet", body_of(spec, "ipRange"))


class NetworkRoute(Part):
    kind, replaced_by = "networks", ("networkId", "destination", "gateway")

    async def make(self, spec: Values) -> str:
        await self.act(spec["networkId"], "add_route", body_of(spec, "destination", "gateway"))
        return f"{spec['networkId']}-{spec['destination']}"

    def outputs(self, spec: Values, record: Resource) -> Properties | None:
        return {} if body_of(spec, "destination", "gateway") in record["routes"] else None

    async def remove(self, spec: Values, state: Values) -> None:
        await self.act(state["id"], "delete_route", body_of(spec, "destination", "gateway"))


class Firewall(Named):
    kind, updated_by = "firewalls", ("name", "labels", "rules")

    def outputs(self, spec: Values, record: Resource) -> Properties:
        rules = [{to_camel(key): value for key, value in rule.items() if value} for rule in record["rules"]]
        return super().outputs(spec, record) | {"rules": rules}

    async def change(self, spec: Values, state: Values, changed: set[str]) -> None:
        await super().change(spec, state, changed)
        if "rules" in changed:
            await self.act(state["id"], "set_rules", {"rules": []} | body_of(spec, "rules"))

    async def remove(self, spec: Values, state: Values) -> None:
        if users := (await self.record(state["id"]) or {})["applied_to"]:
            plain = [{key: user[key] for key in ("type", user["type"])} for user in users]
            await self.act(state["id"], "remove_from_resources", {"remove_from": plain})
        await super().remove(spec, state)


class PrimaryIp(Named):
    kind, replaced_by, updated_by = "primary_ips", ("type", "location"), ("name", "labels", "autoDelete")

    def outputs(self, spec: Values, record: Resource) -> Properties:
        return super().outputs(spec, record) | {"ipAddress": record["ip"], "assigneeId": record["assignee_id"] or 0}

    async def remove(self, spec: Values, state: Values) -> None:
        """Like the real provider, it cuts the power of a server that has the address."""
        if server := (await self.record(state["id"]) or {})["assignee_id"]:
            await Server().act(server, "poweroff")
            await self.act(state["id"], "unassign")
            await Server().act(server, "poweron")
        await super().remove(spec, state)


class Server(Named):
    kind, replaced_by = "servers", ("image", "location", "userData", "sshKeys")
    _NOT_FAKED = ("publicNets", "networks", "placementGroupId")
    updated_by = ("name", "labels", "serverType", "keepDisk", "firewallIds", "shutdownBeforeDeletion", *_NOT_FAKED)

    def request(self, spec: Values) -> Resource:
        (net,) = spec["publicNets"] or [{}]
        public = {f"enable_{key}": net.get(f"{key}Enabled", True) for key in ("ipv4", "ipv6")}
        return body_of(spec, "name", "labels", "serverType", *self.replaced_by) | {
            "public_net": public | {key: net[key] for key in ("ipv4", "ipv6") if net.get(key)},
            "firewalls": [{"firewall": key} for key in spec["firewallIds"] or ()],
            "start_after_create": any(public.values()),
            **({"placement_group": spec["placementGroupId"]} if spec["placementGroupId"] else {}),
        }

    async def make(self, spec: Values) -> str:
        """Like the real provider, it leaves in state a server that it could not attach or start."""
        key = await super().make(spec)
        try:
            for network in spec["networks"] or ():
                await self.act(key, "attach_to_network", attachment(network))
            if not self.request(spec)["start_after_create"]:
                await self.act(key, "poweron")
        except SlipwayError as error:
            raise UnfinishedError(error, Values.model_validate(spec.model_dump() | {"id": key})) from None
        return key

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        return news | {"networks": [{"ip": UNKNOWN, **each} for each in news.get("networks", ())]}

    def outputs(self, spec: Values, record: Resource) -> Properties:
        links = zip(spec["networks"] or (), record["private_net"], strict=False)
        digest = hashlib.sha1((spec["userData"] or "").encode(), usedforsecurity=False).digest()
        return super().outputs(spec, record) | {
            "serverType": record["server_type"]["name"],
            "location": record["location"]["name"],
            "status": record["status"],
            "ipv4Address": (record["public_net"]["ipv4"] or {}).get("ip", ""),
            "firewallIds": [each["id"] for each in record["public_net"]["firewalls"]],
            "networks": [{**given, "ip": it["ip"], "macAddress": it["mac_address"]} for given, it in links],
            "primaryDiskSize": record["primary_disk_size"],
            "userData": base64.b64encode(digest).decode(),
        }

    async def change(self, spec: Values, state: Values, changed: set[str]) -> None:
        """Like the real provider, it cuts the power for a new type."""
        if lacking := changed.intersection(self._NOT_FAKED):
            raise unsupported("hcloud", f"change of {', '.join(sorted(lacking))}")
        await super().change(spec, state, changed)
        if "serverType" in changed:
            await self.act(state["id"], "poweroff")
            body = {"server_type": spec["serverType"], "upgrade_disk": not spec["keepDisk"]}
            await self.act(state["id"], "change_type", body)
        old, new = set(state["firewallIds"] or ()), set(spec["firewallIds"] or ())
        itself = [{"type": "server", "server": {"id": int(state["id"])}}]
        for key in old - new if "firewallIds" in changed else ():
            await Firewall().act(key, "remove_from_resources", {"remove_from": itself})
        for key in new - old:
            await Firewall().act(key, "apply_to_resources", {"apply_to": itself})

    async def remove(self, spec: Values, state: Values) -> None:
        if spec["shutdownBeforeDeletion"]:
            await self.act(state["id"], "shutdown")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SHUTDOWN_SECONDS):
                    while (await self.record(state["id"]) or {})["status"] != "off":  # noqa: ASYNC110
                        await asyncio.sleep(0.5)
        await super().remove(spec, state)


class LoadBalancer(Named):
    kind, replaced_by = "load_balancers", ("location", "networkZone")
    updated_by = ("name", "labels", "loadBalancerType")

    def outputs(self, spec: Values, record: Resource) -> Properties:
        own = {"ipv4": record["public_net"]["ipv4"]["ip"], "loadBalancerType": record["load_balancer_type"]["name"]}
        return super().outputs(spec, record) | own

    async def change(self, spec: Values, state: Values, changed: set[str]) -> None:
        await super().change(spec, state, changed)
        if "loadBalancerType" in changed:
            await self.act(state["id"], "change_type", body_of(spec, "loadBalancerType"))


class LoadBalancerNetwork(Part):
    kind, updated_by = "load_balancers", ("enablePublicInterface",)
    replaced_by = ("loadBalancerId", "networkId", "subnetId", "ip")

    async def make(self, spec: Values) -> str:
        await self.act(spec["loadBalancerId"], "attach_to_network", body := attachment(spec.model_dump()))
        await self.change(spec, spec, set())
        return f"{spec['loadBalancerId']}-{body['network']}"

    def outputs(self, spec: Values, record: Resource) -> Properties | None:
        is_public = record["public_net"]["enabled"]
        return next(({"ip": it["ip"], "enablePublicInterface": is_public} for it in record["private_net"]), None)

    async def change(self, spec: Values, state: Values, changed: set[str]) -> None:
        verb = "disable" if spec["enablePublicInterface"] is False else "enable"
        await self.act(spec["loadBalancerId"], f"{verb}_public_interface")

    async def remove(self, spec: Values, state: Values) -> None:
        await self.act(state["id"], "detach_from_network", {"network": attachment(spec.model_dump())["network"]})


class LoadBalancerService(Part):
    kind, replaced_by = "load_balancers", ("loadBalancerId", "protocol", "listenPort")
    updated_by = ("destinationPort", "healthCheck", "proxyprotocol")

    def _request(self, spec: Values) -> Resource:
        body: Resource = {"proxyprotocol": False} | body_of(spec, "protocol", "listenPort", *self.updated_by)
        body.get("health_check", {}).get("http", {}).setdefault("domain", None)
        return body

    async def make(self, spec: Values) -> str:
        await self.act(spec["loadBalancerId"], "add_service", self._request(spec))
        return f"{spec['loadBalancerId']}-{spec['listenPort']}"

    def outputs(self, spec: Values, record: Resource) -> Properties | None:
        found = (each for each in record["services"] if each["listen_port"] == spec["listenPort"])
        return next(({"destinationPort": each["destination_port"]} for each in found), None)

    async def change(self, spec: Values, state: Values, changed: set[str]) -> None:
        await self.act(state["id"], "update_service", self._request(spec))

    async def remove(self, spec: Values, state: Values) -> None:
        await self.act(state["id"], "delete_service", body_of(spec, "listenPort"))


class LoadBalancerTarget(Part):
    kind, replaced_by = "load_balancers", ("loadBalancerId", "type", "serverId", "labelSelector", "usePrivateIp")

    def _servers(self, spec: Values) -> Resource:
        named = {"server": {"id": spec["serverId"]}, "label_selector": {"selector": spec["labelSelector"]}}
        return {"type": spec["type"], spec["type"]: named.get(spec["type"])}

    async def make(self, spec: Values) -> str:
        await self.act(spec["loadBalancerId"], "add_target", self._servers(spec) | body_of(spec, "usePrivateIp"))
        return f"{spec['loadBalancerId']}-{spec['serverId'] or spec['labelSelector']}"

    def outputs(self, spec: Values, record: Resource) -> Properties | None:
        return {} if any(self._servers(spec).items() <= each.items() for each in record["targets"]) else None

    async def remove(self, spec: Values, state: Values) -> None:
        await self.act(state["id"], "remove_target", self._servers(spec))


HANDLERS: Handlers = {
    f"hcloud:index/{kind.__name__[0].lower()}{kind.__name__[1:]}:{kind.__name__}": kind()
    for kind in (
        *(SshKey, PlacementGroup, Network, NetworkSubnet, NetworkRoute, Firewall, PrimaryIp, Server),
        *(LoadBalancer, LoadBalancerNetwork, LoadBalancerService, LoadBalancerTarget),
    )
}
