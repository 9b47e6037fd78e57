"""Identities, roles, vaults and storage keys: who may read what."""

import base64
import fnmatch
import secrets
import uuid

from slipway.lab.fakes.azure.networking import Completer
from slipway.lab.fakes.azure.records import CALLER, TENANT, Record, Records, RefusedError, is_within, parent_of
from slipway.maps import lookup

_SECRETS = "Microsoft.KeyVault/vaults/secrets"
_ACTIONS = {
    "get": f"{_SECRETS}/getSecret/action",
    "set": f"{_SECRETS}/setSecret/action",
    "delete": f"{_SECRETS}/delete",
}
BUILT_IN_ROLES: dict[str, list[str]] = {
    "8e3af657-a8ff-443c-a75c-2fe8c4bcb635": [],  # Owner
    "b24988ac-6180-42a0-ab88-20f7382dd24c": [],  # Contributor
    "acdd72a7-3385-48ef-bd42-f606fba81ae7": [],  # Reader
    "4d97b98b-1d4f-4787-a291-c67834d212e7": [],  # Network Contributor
    "9980e02c-c2be-4d73-94e8-173b1dc7cf3c": [],  # Virtual Machine Contributor
    "17d1049b-9a84-46fb-8f53-869881c3d3ab": [],  # Storage Account Contributor
    "2a2b9908-6ea1-4ae2-8e65-a410df84e7d1": [],  # Storage Blob Data Reader
    "f1a07417-d97a-45cb-824c-7a7467783830": [],  # Managed Identity Operator
    "4633458b-17de-408a-b874-0445c86b69e6": [_ACTIONS["get"]],  # Key Vault Secrets User
    "b86a8fe4-44ce-4948-aee5-eccb2c155cd7": [f"{_SECRETS}/*"],  # Key Vault Secrets Officer
    "00482a5a-887f-4fb3-b363-3b7fe8e74483": ["Microsoft.KeyVault/vaults/*"],  # Key Vault Administrator
}
"""The built-in roles by id, each with the actions that it allows on a vault's data."""


def _data_actions(records: Records, role: str) -> list[str]:
    name = role.rpartition("/")[2]
    for own in (each for each in records.of("RoleDefinition") if each["name"] == name):
        return [action for granted in own.get("permissions", []) for action in granted.get("dataActions", [])]
    if name not in BUILT_IN_ROLES:
        raise RefusedError("RoleDefinitionDoesNotExist", f"The fake knows no role {name}.")
    return BUILT_IN_ROLES[name]


def may(records: Records, principal: str, verb: str, vault: Record, secret: str) -> bool:
    """Whether it may `get`, `set` or `delete` the secret of this name, by the vault's roles or else its policies."""
    if not lookup(vault, "properties.enableRbacAuthorization"):
        policies = [each for each in lookup(vault, "properties.accessPolicies") or [] if each["objectId"] == principal]
        return any({verb, "all"} & {*map(str.lower, lookup(each, "permissions.secrets") or [])} for each in policies)
    return any(
        fnmatch.fnmatch(_ACTIONS[verb].lower(), pattern.lower())
        for grant in records.of("RoleAssignment")
        if grant["principalId"] == principal and is_within(f"{vault['id']}/secrets/{secret}", grant["scope"])
        for pattern in _data_actions(records, grant["roleDefinitionId"])
    )


def require_right_to_delete(records: Records, secret: Record) -> None:
    """The real plugin makes a secret through the resource manager, but deletes it through the vault."""
    if not may(records, CALLER, "delete", records.find(parent_of(secret["id"])), secret["name"]):
        raise RefusedError("Forbidden", f"The caller may not delete the secret {secret['name']}.")


def _identity(records: Records, new: Record, old: Record) -> None:
    new |= {key: old.get(key) or str(uuid.uuid4()) for key in ("principalId", "clientId")} | {"tenantId": TENANT}


def _assignment(records: Records, new: Record, old: Record) -> None:
    _data_actions(records, new["roleDefinitionId"])
    new["scope"] = new["id"].rpartition("/providers/")[0]
    known = [each["principalId"] for each in records.of("UserAssignedIdentity")]
    known += [CALLER, *(lookup(each, "identity.principalId") for each in records.values())]
    if new["principalId"] not in known:
        raise RefusedError("PrincipalNotFound", f"The principal {new['principalId']} does not exist.")
    for other in records.of("RoleAssignment"):
        if other is not new and all(other[key] == new[key] for key in ("scope", "principalId", "roleDefinitionId")):
            raise RefusedError("RoleAssignmentExists", "The role assignment already exists.")


def _vault(records: Records, new: Record, old: Record) -> None:
    new["properties"]["vaultUri"] = f"https://{new['name'].lower()}.vault.azure.net/"


def _secret(records: Records, new: Record, old: Record) -> None:
    address = f"{records.find(parent_of(new['id']))['properties']['vaultUri']}secrets/{new['name']}"
    new["properties"] |= {"secretUri": address, "secretUriWithVersion": f"{address}/{uuid.uuid4().hex}"}


def _account(records: Records, new: Record, old: Record) -> None:
    new["_keys"] = old.get("_keys") or [base64.b64encode(secrets.token_bytes(64)).decode() for _ in range(2)]
    new["primaryEndpoints"] = {name: f"https://{new['name']}.{name}.core.windows.net/" for name in ("blob", "file")}


COMPLETERS: dict[str, Completer] = {
    "UserAssignedIdentity": _identity,
    "RoleAssignment": _assignment,
    "Vault": _vault,
    "Secret": _secret,
    "StorageAccount": _account,
}
