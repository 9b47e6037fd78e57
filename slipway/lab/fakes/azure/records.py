"""A subscription's resources, in the shape of the SDK's properties, and the ways to look through them."""

from collections.abc import Iterator
from typing import Any

from slipway.errors import SlipwayError
from slipway.maps import lookup

Record = dict[str, Any]
KIND = "_kind"
"""Keys that start with an underscore are the fake's own, and are never shown."""
SUBSCRIPTION = "00000000-0000-4000-8000-000000000001"
TENANT = "00000000-0000-4000-8000-000000000002"
CALLER = "00000000-0000-4000-8000-000000000003"
"""The principal that runs Pulumi. It owns the subscription, which gives it no right to a vault's data."""


class RefusedError(SlipwayError):
    """`code` is what Azure calls this refusal."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f'Code="{code}" Message="{message}"')
        self.code, self.message = code, message


def is_within(inner: str, outer: str) -> bool:
    return f"{inner}/".lower().startswith(f"{outer}/".lower())


def parent_of(key: str) -> str:
    return key.rsplit("/", 2)[0]


def ids(holder: Any, path: str) -> list[str]:
    """Returns the ids in the reference, or the list of references, at `path`."""
    value = lookup(holder, path) or []
    return [each["id"].lower() for each in (value if isinstance(value, list) else [value])]


def references(value: Any, key: str = "") -> Iterator[str]:
    """Every id that a record names besides its own."""
    if isinstance(value, dict):
        for name, item in value.items():
            if name != "imageReference" and (key or name != "id"):
                yield from references(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from references(item, key)
    elif key in ("id", "userAssignedIdentities"):
        yield value


class Records(dict[str, Record]):
    """By id in lower case, since Azure ignores an id's case."""

    def add(self, kind: str, key: str, fields: Record) -> Record:
        self[key.lower()] = {**fields, "id": key, "name": key.rpartition("/")[2], KIND: kind}
        return self[key.lower()]

    def find(self, key: str) -> Record:
        if key.lower() not in self:
            raise RefusedError("ResourceNotFound", f"{key} was not found.")
        return self[key.lower()]

    def of(self, kind: str, within: str = "") -> list[Record]:
        return [each for each in self.values() if each[KIND] == kind and is_within(each["id"], within)]

    def follow(self, holder: Any, path: str) -> Record:
        """What a reference leads to, or nothing."""
        return next((self[key] for key in ids(holder, path)), {})

    def users_of(self, key: str) -> list[Record]:
        return [each for each in self.values() if key.lower() in map(str.lower, references(each))]

    def drop(self, key: str) -> None:
        for inner in [inner for inner in self if is_within(inner, key)]:
            del self[inner]
