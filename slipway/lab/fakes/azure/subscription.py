"""The fake Azure resource manager. Its resources are in a file, which several programs may share."""

import contextlib
import copy
import json
import pathlib
import re
from collections.abc import Iterator
from typing import Any

from slipway.lab.core import system
from slipway.lab.fakes.azure import access, compute, networking
from slipway.lab.fakes.azure.kinds import CHILDREN, KINDS, Kind
from slipway.lab.fakes.azure.offer import Offer
from slipway.lab.fakes.azure.records import (
    KIND,
    SUBSCRIPTION,
    Record,
    Records,
    RefusedError,
    is_within,
    parent_of,
    references,
)
from slipway.maps import lookup

FOLDER_VARIABLE = "SLIPWAY_AZURE_STAND_IN"
"""Where the fake plugin finds its subscription."""
_COMPLETERS = access.COMPLETERS | compute.COMPLETERS | networking.COMPLETERS


class Subscription:
    def __init__(self, folder: pathlib.Path) -> None:
        self.state_file, self._changes = folder / "azure.json", folder / "azure-changes.log"
        self._offer = folder / "azure-offer.json"

    @property
    def offer(self) -> Offer:
        return Offer.model_validate_json(self._offer.read_text()) if self._offer.exists() else Offer()

    def change_offer(self, **changes: Any) -> None:
        self._offer.parent.mkdir(parents=True, exist_ok=True)
        self._offer.write_text(self.offer.model_copy(update=changes).model_dump_json())

    @property
    def records(self) -> Records:
        return Records(json.loads(self.state_file.read_text()) if self.state_file.exists() else {})

    @property
    def id(self) -> str:
        """The subscription id of the existing resources, such as a network that a stack file names, or else a fixed
        one.
        """
        return next((key.split("/")[2] for key in self.records), SUBSCRIPTION)

    @property
    def revision(self) -> int:
        """A number that grows with each change."""
        return self._changes.stat().st_size if self._changes.exists() else 0

    @contextlib.contextmanager
    def _changing(self, what: str) -> Iterator[Records]:
        """Locks and loads the records, and saves them afterwards unless an error was raised."""
        with system.locked(self.state_file.with_suffix(".lock")):
            yield (records := self.records)
            temporary = self.state_file.with_suffix(".new")
            temporary.touch(mode=0o600)
            temporary.write_text(json.dumps(records))
            temporary.replace(self.state_file)
            with self._changes.open("a") as log:
                print(what, file=log)

    def get(self, key: str) -> Record | None:
        """Returns a resource as Azure does: with its children, and without write-only properties."""
        records = self.records
        return _shown(records, records[key.lower()]) if key.lower() in records else None

    def put(self, kind: str, key: str, body: Record) -> Record:
        """Creates or overwrites."""
        with self._changing(f"PUT {key}") as records:
            old = copy.deepcopy(records.get(key.lower(), {}))
            if kind != "ResourceGroup":
                self.offer.require_open(body.get("location"))
            _admit(records, KINDS[kind], key, body, old)
            _write(records, kind, key, json.loads(json.dumps(body).replace('"$self/', f'"{key}/')))
            if kind == "VirtualMachine":
                self.offer.require_quota(records, body["location"])
            return _shown(records, records.find(key))

    def delete(self, key: str) -> None:
        """Deletes a resource and everything in it."""
        with self._changing(f"DELETE {key}") as records:
            if not (record := records.get(key.lower())):
                return
            if record[KIND] == "Secret":
                access.require_right_to_delete(records, record)
            before = Records(records)
            records.drop(key)
            if record[KIND] == "VirtualMachine":
                compute.release_parts(records, record)
            _require_unused(before, records)

    def scale(self, key: str, capacity: int) -> None:
        """Sets a scale set's capacity, as the autoscaler does."""
        with self._changing(f"SCALE {key} {capacity}") as records:
            scale_set = records.find(key)
            scale_set["sku"]["capacity"] = capacity
            compute.fill(records, scale_set)


def _admit(records: Records, kind: Kind, key: str, body: Record, old: Record) -> None:
    if not re.fullmatch(kind.names, name := key.rpartition("/")[2], re.ASCII):
        raise RefusedError("InvalidResourceName", f"{name} is not a valid name for a {kind.name}.")
    owner = key.rpartition("/providers/")[0] if kind.is_top_level or "{scope}" in kind.path else parent_of(key)
    owner = owner.removesuffix("/fileServices/default")
    if "/resourcegroups/" in owner.lower() and owner.lower() not in records:
        raise RefusedError("ParentResourceNotFound", f"{owner} was not found.")
    if kind.is_top_level and not body.get("location"):
        raise RefusedError("LocationRequired", f"{name} has no location.")
    for path in ("location", *kind.fixed) if old else ():
        if lookup(old, path) != lookup(body, path):
            raise RefusedError("PropertyChangeNotAllowed", f"Changing property '{path}' of {name} is not allowed.")


def _write(records: Records, kind: str, key: str, body: Record) -> None:
    before, lists = Records(records), KINDS[kind].lists
    written = [records.add(kind, key, {name: value for name, value in body.items() if name not in lists})]
    for name in (name for name in lists if name in body or name not in KINDS[kind].kept):
        records.drop(f"{key}/{name}")
        for item in body.get(name, []):
            if (child := f"{key}/{name}/{item['name']}").lower() in records:
                raise RefusedError("DuplicateResourceName", f"{child} is listed twice.")
            written.append(records.add(CHILDREN.get(name, name), child, item))
    for record in written:
        if missing := [each for each in references(record) if each.lower() not in records]:
            raise RefusedError("InvalidResourceReference", f"{missing[0]}, named by {record['id']}, was not found.")
    _require_unused(before, records)
    for record in written:
        if complete := _COMPLETERS.get(record[KIND]):
            complete(records, record, before.get(record["id"].lower(), {}))


def _require_unused(before: Records, after: Records) -> None:
    for gone in (record for key, record in before.items() if key not in after):
        if users := after.users_of(gone["id"]):
            raise RefusedError("InUseCannotBeDeleted", f"{gone['id']} is in use by {users[0]['id']}.")


def _visible(value: Any) -> Any:
    if not isinstance(value, dict):
        return [*map(_visible, value)] if isinstance(value, list) else value
    shown = {key: _visible(item) for key, item in value.items() if not key.startswith("_") and key != "customData"}
    if "userAssignedIdentities" in shown:  # a list on the way in, and a map on the way out
        shown["userAssignedIdentities"] = {key: {} for key in shown["userAssignedIdentities"]}
    return shown


def _shown(records: Records, record: Record) -> Record:
    shown: Record = _visible(record)
    for name in KINDS[record[KIND]].lists if record[KIND] in KINDS else ():
        shown[name] = [_visible(each) for key, each in records.items() if is_within(key, f"{record['id']}/{name}")]
    if record[KIND] == "Secret":
        del shown["properties"]["value"]
    return shown
