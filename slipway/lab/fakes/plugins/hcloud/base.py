"""What all resources of the fake hcloud plugin share."""

import asyncio
import os
from abc import abstractmethod
from typing import Any

import pulumi_hcloud
from pydantic import SecretStr
from pydantic.alias_generators import to_snake

from slipway.contract import properties
from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.lab.core import upstream
from slipway.lab.fakes import sdk_schema
from slipway.lab.fakes.plugins.server import Values, configured, unsupported
from slipway.provider.hetzner.api import ADDRESS_VARIABLE, Hetzner, Resource
from slipway.provider.runtime.handler import Handler, Operation


def _api() -> Hetzner:
    address = configured.get("endpoint") or os.environ.get(ADDRESS_VARIABLE, "")
    if not upstream.is_local(address):
        raise SlipwayError(f"The fake hcloud plugin needs {ADDRESS_VARIABLE} to be on this computer.")
    return Hetzner(SecretStr(configured.get("token") or os.environ.get("HCLOUD_TOKEN", "")), address)


async def call(method: str, path: str, body: Any = None) -> Any:
    """Makes a request, and waits for its actions."""
    answer = await _api().request(method, path, body) or {}
    for started in filter(None, [answer.get("action"), *answer.get("actions", ()), *answer.get("next_actions", ())]):
        action, pause = started, 0.05
        while action["status"] == "running":
            await asyncio.sleep(pause := min(2 * pause, 2))
            action = (await _api().request("GET", f"/actions/{action['id']}"))["action"]
        if error := action["error"]:
            raise SlipwayError(f"{error['message']} ({error['code']}, {action['id']})")
    return answer


def body_of(spec: Values, *keys: str) -> Resource:
    """Returns inputs under the API's names. Labels keep theirs."""

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {to_snake(key): renamed(item) for key, item in value.items()}
        return list(map(renamed, value)) if isinstance(value, list) else value

    given = {key: spec[key] for key in keys if spec[key] is not None}
    return {to_snake(key): value if key == "labels" else renamed(value) for key, value in given.items()}


def attachment(given: Properties) -> Resource:
    network, _, subnet = str(given.get("subnetId") or given["networkId"]).partition("-")
    return {"network": int(network)} | {key: it for key, it in (("ip_range", subnet), ("ip", given.get("ip"))) if it}


class Part(Handler[Values, Values]):
    """A resource of the plugin. Its id begins with the id of the API's resource that is it, or that holds it."""

    spec, state = Values, Values
    kind: str
    replaced_by: tuple[str, ...] = ()
    updated_by: tuple[str, ...] = ()

    @abstractmethod
    async def make(self, spec: Values) -> str:
        """Returns the id."""

    @abstractmethod
    def outputs(self, spec: Values, record: Resource) -> Properties | None:
        """Returns None if the record no longer holds the resource."""

    async def change(self, spec: Values, state: Values, changed: set[str]) -> None:
        """Carries out an update."""

    @abstractmethod
    async def remove(self, spec: Values, state: Values) -> None: ...

    def path(self, key: object) -> str:
        return f"/{self.kind}/{str(key).partition('-')[0]}"

    async def act(self, key: object, command: str, body: Any = None) -> None:
        await call("POST", f"{self.path(key)}/actions/{command}", body)

    async def record(self, key: object) -> Resource | None:
        return await _api().get(self.kind, self.path(key).rpartition("/")[2])

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        if faults := sdk_schema.faults(getattr(pulumi_hcloud, type(self).__name__), news):
            raise SlipwayError("; ".join(faults))
        if unknown := sorted(news.keys() - {*self.replaced_by, *self.updated_by}):
            raise unsupported("hcloud", ", ".join(unknown))

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        replacing = properties.changes(olds, news, self.replaced_by, replaces=True)
        return replacing + properties.changes(olds, news, self.updated_by)

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        return news

    async def _state(self, spec: Values, key: str) -> Values | None:
        record = await self.record(key)
        if record is None or (outputs := self.outputs(spec, record)) is None:
            return None
        return Values.model_validate(spec.model_dump() | outputs | {"id": key})

    async def _existing(self, spec: Values, key: str) -> Values:
        if not (state := await self._state(spec, key)):
            raise SlipwayError(f"{type(self).__name__} {key} vanished")
        return state

    async def create(self, op: Operation, spec: Values) -> Values:
        return await self._existing(spec, await self.make(spec))

    async def read(self, op: Operation, spec: Values, state: Values) -> Values | None:
        return await self._state(spec, state["id"])

    async def update(self, op: Operation, spec: Values, state: Values, old: Values) -> Values:
        await self.change(spec, state, {key for key in self.updated_by if spec[key] != old[key]})
        return await self._existing(spec, state["id"])

    async def delete(self, op: Operation, spec: Values, state: Values) -> None:
        if await self._state(spec, state["id"]):
            await self.remove(spec, state)


class Named(Part):
    """A resource of its own in the API."""

    updated_by: tuple[str, ...] = ("name", "labels")

    def check(self, op: Operation, olds: Properties, news: Properties) -> None:
        super().check(op, olds, news)
        if "name" not in news:
            raise unsupported("hcloud", "generated names")

    def request(self, spec: Values) -> Resource:
        return body_of(spec, *self.replaced_by, *self.updated_by)

    async def make(self, spec: Values) -> str:
        return str((await call("POST", f"/{self.kind}", self.request(spec)))[self.kind[:-1]]["id"])

    def outputs(self, spec: Values, record: Resource) -> Properties:
        return {"name": record["name"], "labels": record["labels"]}

    async def change(self, spec: Values, state: Values, changed: set[str]) -> None:
        if changed & {"name", "labels", "autoDelete"}:
            await call("PUT", self.path(state["id"]), {"labels": {}} | body_of(spec, "name", "labels", "autoDelete"))

    async def remove(self, spec: Values, state: Values) -> None:
        """Like the real provider, it lifts the protection."""
        if (await self.record(state["id"]) or {}).get("protection", {}).get("delete"):
            await self.act(state["id"], "change_protection", {"delete": False})
        await call("DELETE", self.path(state["id"]))
