"""A fake azure-native plugin 3.29. It works on the lab's fake subscription, never on Azure."""

import asyncio
import os
import pathlib
import re
import secrets
import uuid
from typing import Any

from pulumi.runtime.proto import provider_pb2 as pb

from slipway.contract import properties
from slipway.contract.properties import UNKNOWN, Change, Properties
from slipway.errors import SlipwayError
from slipway.lab.fakes.azure import resource_manager, schema, site
from slipway.lab.fakes.azure.kinds import KINDS, Kind
from slipway.lab.fakes.azure.records import CALLER, TENANT, RefusedError
from slipway.lab.fakes.azure.subscription import FOLDER_VARIABLE, Subscription
from slipway.lab.fakes.plugins.server import FakeCloudPlugin, Values, configured
from slipway.provider.runtime import wire
from slipway.provider.runtime.handler import Handler, Operation
from slipway.provider.runtime.server import Handlers

_GENERATED_NAME = "__createBeforeDelete"
_COMPUTED = {
    "dnsSettings": ["fqdn"],
    "identity": ["principalId", "userAssignedIdentities"],
    "properties": ["vaultUri", "secretUri"],
}


def _folder() -> pathlib.Path:
    if not os.environ.get(FOLDER_VARIABLE):
        raise SlipwayError(f"The fake Azure plugin needs a folder in {FOLDER_VARIABLE}.")
    return pathlib.Path(os.environ[FOLDER_VARIABLE])


def _subscription_id() -> str:
    return configured.get("subscriptionId") or Subscription(_folder()).id


class _IndexedChange(Change):
    @property
    def pulumi_path(self) -> str:
        return re.sub(r'\["#(\d+)"\]', r"[\1]", super().pulumi_path)


def _indexed(value: Any) -> Any:
    """Lists become maps, so that a difference names the item, as `replace_on_changes` needs."""
    if isinstance(value, list):
        value = {f"#{index}": item for index, item in enumerate(value)}
    return {key: _indexed(item) for key, item in value.items()} if isinstance(value, dict) else value


def drifted(given: Any, old: Any, new: Any) -> Any:
    """The inputs after a refresh: whatever has changed in the outputs is copied into them."""
    if old == new:
        return given
    if all(isinstance(each, dict) for each in (given, old, new)):
        merged = {key: drifted(given.get(key), old.get(key), new.get(key)) for key in {*given, *old, *new}}
        return {key: value for key, value in merged.items() if value is not None}
    if all(isinstance(each, list) for each in (given, old, new)):
        return [*(shared := list(map(drifted, given, old, new))), *new[len(shared) :]]
    return new


class Part(Handler[Values, Values]):
    spec, state = Values, Values

    def __init__(self, kind: Kind) -> None:
        self.kind = kind

    def key(self, inputs: Properties) -> str:
        return "/" + self.kind.path.format(subscriptionId=_subscription_id(), **inputs).lstrip("/")

    def defaults(self, name: str, olds: Properties, news: Properties) -> Properties:
        """A name and a location, where the program gives none."""
        filled, own = {}, self.kind.path_keys[-1]
        if own not in news and own in olds:
            filled = {key: olds[key] for key in (own, _GENERATED_NAME) if key in olds}
        elif own not in news and "{scope}" in self.kind.path:
            filled = {own: str(uuid.uuid4()), _GENERATED_NAME: True}
        elif own not in news:
            filled = (
                {own: name + secrets.token_hex(4), _GENERATED_NAME: True} if self.kind.is_top_level else {own: name}
            )
        if self.kind.is_top_level and "location" not in news:
            group = Subscription(_folder()).get(Part(KINDS["ResourceGroup"]).key(filled | news)) or {}
            filled["location"] = olds.get("location") or configured.get("location") or group.get("location", UNKNOWN)
        return filled

    def diff(self, op: Operation, state: Properties, olds: Properties, news: Properties) -> list[Change]:
        replacing = {*self.kind.path_keys, *self.kind.replaced_by}
        changes = properties.changes(_indexed(olds), _indexed(news), sorted({*olds, *news} - {_GENERATED_NAME}))
        return [_IndexedChange(each.path, each.kind, each.path[0] in replacing) for each in changes]

    async def preview_create(self, op: Operation, news: Properties) -> Properties:
        """Only inputs are known, also in the preview of an update."""
        known = {key: value for key, value in news.items() if key not in self.kind.path_keys}
        for key, computed in _COMPUTED.items():
            if isinstance(known.get(key), dict):
                known[key] = known[key] | dict.fromkeys(computed, UNKNOWN)
        for key in self.kind.lists:
            if isinstance(known.get(key), list):
                computed = ["id", "privateIPAddress"] if key.endswith("Configurations") else ["id"]
                known[key] = [dict.fromkeys(computed, UNKNOWN) | item for item in known[key]]
        return {
            key: value for key, value in known.items() if key in ("location", "zones", *_COMPUTED, *self.kind.lists)
        }

    def _put(self, inputs: Properties) -> Values:
        body = {key: value for key, value in inputs.items() if key not in (*self.kind.path_keys, _GENERATED_NAME)}
        shown = Subscription(_folder()).put(self.kind.name, self.key(inputs), body)
        site.reconcile(_folder())
        return Values.model_validate(shown)

    async def create(self, op: Operation, spec: Values) -> Values:
        if Subscription(_folder()).get(key := self.key(spec.model_dump())):
            raise SlipwayError(f"cannot create already existing resource '{key}'")
        return await asyncio.to_thread(self._put, spec.model_dump())

    async def update(self, op: Operation, spec: Values, state: Values, old: Values) -> Values:
        return await asyncio.to_thread(self._put, spec.model_dump())

    async def delete(self, op: Operation, spec: Values, state: Values) -> None:
        await asyncio.to_thread(Subscription(_folder()).delete, state["id"])
        await asyncio.to_thread(site.reconcile, _folder())

    async def get(self, arguments: Properties) -> Properties:
        if record := Subscription(_folder()).get(self.key(arguments)):
            return record
        raise RefusedError("ResourceNotFound", f"{self.key(arguments)} was not found.")


# A type without a version has the SDK's default. `schema.check` refuses that where Azure does.
_PARTS = {
    f"azure-native:{token}": Part(kind)
    for kind in KINDS.values()
    for token in (kind.token, re.sub(r"/v\d+", "", kind.token))
}
HANDLERS: Handlers = _PARTS


async def _client_config(arguments: Properties) -> Properties:
    return {"clientId": CALLER, "objectId": CALLER, "subscriptionId": _subscription_id(), "tenantId": TENANT}


async def _client_token(arguments: Properties) -> Properties:
    """Unlike the real plugin it names an endpoint, on loopback, so that Slipway's own calls never reach Azure."""
    token = secrets.token_urlsafe()
    return {"token": token, "endpoint": resource_manager.Server(Subscription(_folder()), token).url}


async def _account_keys(arguments: Properties) -> Properties:
    account = Subscription(_folder()).records.find(Part(KINDS["StorageAccount"]).key(arguments))
    keys = enumerate(account["_keys"], 1)
    return {"keys": [{"keyName": f"key{number}", "permissions": "FULL", "value": key} for number, key in keys]}


class Servicer(FakeCloudPlugin):
    echoes = False
    functions = {
        "getClientConfig": _client_config,
        "getClientToken": _client_token,
        "listStorageAccountKeys": _account_keys,
        **{f"get{part.kind.name}": part.get for part in _PARTS.values()},
    }

    async def Check(self, request: pb.CheckRequest, context: Any) -> pb.CheckResponse:  # noqa: N802
        async with self._operation(request.urn, context) as (part, _):
            assert isinstance(part, Part)
            olds, news = self._decode(request.olds), self._decode(request.news)
            schema.check(request.urn.split("::")[2].rpartition("$")[2], news)
            return pb.CheckResponse(inputs=wire.encode(news | part.defaults(request.urn.split("::")[-1], olds, news)))

    async def Diff(self, request: pb.DiffRequest, context: Any) -> pb.DiffResponse:  # noqa: N802
        response = await super().Diff(request, context)
        response.deleteBeforeReplace = bool(response.replaces) and _GENERATED_NAME not in request.old_inputs.fields
        return response

    async def Read(self, request: pb.ReadRequest, context: Any) -> pb.ReadResponse:  # noqa: N802
        async with self._operation(request.urn, context) as (part, _):
            assert isinstance(part, Part)
            if not (record := Subscription(_folder()).get(request.id)):
                return pb.ReadResponse()
            given = self._decode(request.inputs)
            inputs = drifted(given, self._decode(request.properties), record)
            inputs = {key: value for key, value in inputs.items() if key in given or key not in part.kind.kept}
            return pb.ReadResponse(id=request.id, properties=wire.encode(record), inputs=wire.encode(inputs))

    async def Update(self, request: pb.UpdateRequest, context: Any) -> pb.UpdateResponse:  # noqa: N802
        if not request.preview:
            return await super().Update(request, context)
        async with self._operation(request.urn, context) as (part, op):
            stable = {key: value for key, value in self._decode(request.olds).items() if key in ("name", "location")}
            known = await part.preview_create(op, self._decode(request.news))
            return pb.UpdateResponse(properties=wire.encode(known | stable))
