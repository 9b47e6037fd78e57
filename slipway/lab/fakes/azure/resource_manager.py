"""The part of Azure Resource Manager's REST API that Slipway calls itself, served on loopback."""

import http.server
import json
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from slipway.lab.fakes.azure import offer
from slipway.lab.fakes.azure.records import Record, Records, RefusedError
from slipway.lab.fakes.azure.subscription import Subscription

_PAGE = 10
_VERSION = "1.0.0"
_LISTED = {
    "disks": "Disk",
    "snapshots": "Snapshot",
    "storageAccounts": "StorageAccount",
    "shares": "FileShare",
    "virtualMachines": "VirtualMachine",
    "virtualMachineScaleSets": "VirtualMachineScaleSet",
}
_BESIDE_PROPERTIES = ("id", "name", "location", "tags", "sku", "zones")


def _as_sent(records: Records, record: Record) -> Record:
    """The SDK flattens `properties`, and the API does not."""
    inner = {key: value for key, value in record.items() if key not in _BESIDE_PROPERTIES and not key.startswith("_")}
    users = {"managedBy": found[0]["id"]} if (found := records.users_of(record["id"])) else {}
    return {key: record[key] for key in _BESIDE_PROPERTIES if key in record} | users | {"properties": inner}


def _sku(size: str, region: str, restricted: Mapping[str, list[str]]) -> Record:
    is_arm, zones = "ps_" in size, restricted.get(size)
    capabilities = {
        "vCPUs": offer.cores(size),
        "MaxDataDiskCount": 2 * offer.cores(size),
        "CpuArchitectureType": "Arm64" if is_arm else "x64",
        "HyperVGenerations": "V2" if is_arm else "V1,V2",
        "AcceleratedNetworkingEnabled": not size.startswith("Standard_B"),
    }
    place = {"locations": [region]} | ({"zones": zones} if zones else {})
    restriction = {"type": "Zone" if zones else "Location", "restrictionInfo": place}
    return {
        "resourceType": "virtualMachines",
        "name": size,
        "family": offer.family(size),
        "locationInfo": [{"location": region, "zones": ["1", "2", "3"]}],
        "capabilities": [{"name": name, "value": str(value)} for name, value in capabilities.items()],
        "restrictions": [] if zones is None else [restriction | {"reasonCode": "NotAvailableForSubscription"}],
    }


def _usages(subscription: Subscription, region: str) -> list[Record]:
    limits, used = subscription.offer.cores, offer.used_cores(subscription.records, region)
    names = {"cores": "Total Regional vCPUs"} | {name: f"{name} vCPUs" for name in map(offer.family, offer.SIZES)}
    return [
        {"name": {"value": name, "localizedValue": shown}, "currentValue": used[name], "limit": limits.get(name, 1000)}
        for name, shown in names.items()
    ]


def _image(path: list[str]) -> Any:
    match path:
        case [publisher, "artifacttypes", "vmimage", "offers", product, "skus", sku, "versions", *version] if (
            publisher.lower() in offer.PUBLISHERS and version in ([], [_VERSION])
        ):
            plan = offer.plan_of({"publisher": publisher, "offer": product, "sku": sku})
            properties = {"architecture": "Arm64" if "arm64" in sku else "x64", "hyperVGeneration": "V2", "plan": plan}
            return {"name": _VERSION, "properties": properties} if version else [{"name": _VERSION}]
    raise RefusedError("NotFound", "Artifact: VMImage was not found.")


def answer(subscription: Subscription, method: str, path: str, query: Mapping[str, str], body: Any) -> Any:
    offered, records = subscription.offer, subscription.records
    match method, *path.split("/")[3:]:
        case "GET", "locations":
            return {"value": [{"name": region} for region in offered.regions]}
        case "GET", "providers", namespace:
            return {"registrationState": "Registered" if namespace in offered.registered else "NotRegistered"}
        case "POST", "providers", namespace, "register":
            subscription.change_offer(registered=[*offered.registered, namespace])
            return {"registrationState": "Registering"}
        case "POST", "providers", "Microsoft.Resources", "deployments", _, "validate":
            offered.require_open(body["location"])
            return {}
        case "GET", "providers", "Microsoft.Compute", "skus":
            return {"value": [_sku(size, query["$filter"].split("'")[1], offered.restricted) for size in offer.SIZES]}
        case "GET", "providers", "Microsoft.Compute", "locations", region, "usages":
            return {"value": _usages(subscription, region) if "Microsoft.Compute" in offered.registered else []}
        case "GET", "providers", "Microsoft.Compute", "locations", _, "publishers", *image:
            return _image(image)
        case "GET", "providers", "Microsoft.MarketplaceOrdering", *_, "plans", plan, "agreements", "current":
            return {"properties": {"accepted": plan in offered.accepted_terms}}
        case "GET", "resourceGroups", *_, kind if kind in _LISTED:
            records.find("/".join(path.split("/")[:5]))
            return {"value": [_as_sent(records, each) for each in records.of(_LISTED[kind], path)]}
    return _as_sent(records, records.find(path))


class Server(http.server.ThreadingHTTPServer):
    """It serves from a thread of its own, until it is shut down or the process ends."""

    def __init__(self, subscription: Subscription, token: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.subscription, self.token, self.url = subscription, token, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        try:
            status, result = 200, self._result()
        except RefusedError as error:
            status = 404 if error.code.endswith("NotFound") else 401 if error.code.endswith("Token") else 400
            result = {"error": {"code": error.code, "message": error.message}}
            if self.path.partition("?")[0].endswith("/validate"):
                result = {"error": {"code": "InvalidTemplateDeployment", "details": [result["error"]]}}
        self.send_response(status)
        self.send_header("Content-Type", "application/json; charset=utf-8")
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())

    do_POST = do_GET  # noqa: N815

    def _result(self) -> Any:
        parts, server = urlsplit(self.path), self.server
        query, body = dict(parse_qsl(parts.query)), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Authorization") != f"Bearer {server.token}":
            raise RefusedError("InvalidAuthenticationToken", "The access token is invalid.")
        if "api-version" not in query:
            raise RefusedError("MissingApiVersionParameter", "Every request needs an api-version.")
        result = answer(server.subscription, self.command, unquote(parts.path), query, json.loads(body or "null"))
        if "value" not in result:
            return result
        start = int(query.get("$skiptoken", 0))
        link = f"{server.url}{parts.path}?{urlencode({**query, '$skiptoken': start + _PAGE})}"
        more = {"nextLink": link} if result["value"][start + _PAGE :] else {}
        return {"value": result["value"][start : start + _PAGE], **more}

    def log_message(self, *arguments: Any) -> None:
        pass
