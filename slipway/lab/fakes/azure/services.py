"""Fakes of the services that a VM uses: the instance metadata service and Key Vault."""

import json
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from slipway.lab.fakes.azure import access, topology
from slipway.lab.fakes.azure.records import Record, Records
from slipway.lab.fakes.azure.subscription import Subscription
from slipway.lab.fakes.azure.topology import Server
from slipway.maps import lookup

Answer = tuple[int, Any]
_VAULTS = "https://vault.azure.net"


def _refusal(status: int, code: str, message: str) -> Answer:
    return status, {"error": {"code": code, "message": message}}


def _secret(records: Records, key: str) -> Answer:
    if not (secret := records.get(key.lower())):
        return _refusal(404, "SecretNotFound", f"The vault has no secret {key.rpartition('/')[2]}.")
    return 200, {"value": secret["properties"]["value"], "id": secret["properties"]["secretUriWithVersion"]}


def _description(server: Server) -> Record:
    record, in_set = server.record, server.owner is not server.record
    compute = {
        "name": f"{server.owner['name']}_{record['name']}" if in_set else record["name"],
        "vmScaleSetName": server.owner["name"] if in_set else "",
        "resourceId": record["id"],
        "subscriptionId": record["id"].split("/")[2],
        "resourceGroupName": record["id"].split("/")[4],
        "osProfile": {"computerName": server.hostname},
        "vmSize": lookup(record, "hardwareProfile.vmSize"),
        "zone": (server.owner.get("zones") or [""])[0],
        **{key: record.get(key, "") for key in ("location", "vmId", "userData")},
    }
    addresses = [{"privateIpAddress": server.address, "publicIpAddress": ""}]
    return {"compute": compute, "network": {"interface": [{"ipv4": {"ipAddress": addresses}}]}}


class Services:
    def __init__(self) -> None:
        self._tokens: dict[str, tuple[str, str]] = {}
        """Each with its principal and its audience."""

    def metadata(self, records: Records, caller: str, url: str, headers: Mapping[str, str]) -> Answer:
        """Answers a metadata request. Like the real service, it identifies the `caller` by its address alone."""
        parts, server = (
            urlsplit(url),
            next((each for each in topology.servers(records) if each.address == caller), None),
        )
        query = dict(parse_qsl(parts.query))
        if not server or headers.get("Metadata") != "true" or "api-version" not in query:
            return 400, {"error": "invalid_request", "error_description": "Needs a VM, Metadata: true and api-version"}
        match parts.path.strip("/").split("/"):
            case "metadata", "identity", "oauth2", "token":
                return self._token(records, server.owner, query)
            case "metadata", "instance", *path:
                value: Any = _description(server)
                try:
                    for key in path:
                        value = value[int(key) if isinstance(value, list) else key]
                except (LookupError, TypeError, ValueError):
                    return 404, {"error": "Not found"}
                return (200, value) if isinstance(value, str) == (query.get("format") == "text") else (400, {})
        return 404, {"error": "Not found"}

    def _token(self, records: Records, owner: Record, query: Mapping[str, str]) -> Answer:
        assigned = [records.find(key) for key in lookup(owner, "identity.userAssignedIdentities") or []]
        if "client_id" in query:
            principals = [each["principalId"] for each in assigned if each["clientId"] == query["client_id"]]
        elif own := lookup(owner, "identity.principalId"):
            principals = [own]
        else:
            principals = [each["principalId"] for each in assigned]
        if len(principals) != 1 or "resource" not in query:
            return 400, {"error": "invalid_request", "error_description": "Identity not found"}
        self._tokens[token := secrets.token_urlsafe(32)] = (principals[0], query["resource"].rstrip("/"))
        return 200, {
            "access_token": token,
            "expires_in": "86399",
            "resource": query["resource"],
            "token_type": "Bearer",
        }

    def set_secret(self, subscription: Subscription, url: str, headers: Mapping[str, str], body: bytes) -> Answer:
        found = self._secret_id(subscription.records, "set", url, headers)
        if not isinstance(found, str):
            return found
        value = json.loads(body).get("value") if headers.get("Content-Type") == "application/json" else None
        if not isinstance(value, str):
            return _refusal(400, "BadParameter", "The body must be JSON with a value.")
        subscription.put("Secret", found, {"properties": {"value": value}})
        return _secret(subscription.records, found)

    def vault(self, records: Records, caller: str, url: str, headers: Mapping[str, str]) -> Answer:
        found = self._secret_id(records, "get", url, headers)
        return _secret(records, found) if isinstance(found, str) else found

    def _secret_id(self, records: Records, verb: str, url: str, headers: Mapping[str, str]) -> str | Answer:
        """Returns the id of the secret that a request names, or a refusal."""
        principal, audience = self._tokens.get(headers.get("Authorization", "").removeprefix("Bearer "), ("", ""))
        if audience != _VAULTS:
            return _refusal(401, "Unauthorized", f"The request has no token for {_VAULTS}.")
        parts, address = urlsplit(url), f"https://{headers.get('Host', '').lower()}/"
        vault = next((each for each in records.of("Vault") if each["properties"]["vaultUri"] == address), None)
        folder, _, name = parts.path.strip("/").partition("/")
        if not vault or folder != "secrets" or "api-version" not in dict(parse_qsl(parts.query)):
            return _refusal(400, "BadParameter", "The fake has only /secrets/NAME?api-version=VERSION.")
        if not access.may(records, principal, verb, vault, name):
            return _refusal(403, "Forbidden", f"The caller is not authorized to {verb} this secret.")
        return f"{vault['id']}/secrets/{name}"
