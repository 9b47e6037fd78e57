"""Patching: the `maintenance` section, and what `cluster` says of containerd and of the key for Secrets."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from slipway.settings.base import Model
from slipway.settings.scalars import Count
from slipway.settings.versions import Version


def _full_version(value: Any) -> str:
    if not re.fullmatch(r"[vV]?\d+\.\d+\.\d+", text := str(value).strip()):
        raise ValueError(f'{value!r} is not a version of containerd; write its three numbers alone, as in "1.7.24"')
    return str(Version.parse(text))


class Maintenance(Model):
    revision: Annotated[Count, Field(ge=0, le=10**14)] = Field(
        0, description="Raise it to drain, update and reboot every node, in the order and batches of an upgrade."
    )


class Containerd(Model):
    version: Annotated[str, BeforeValidator(_full_version)] | None = Field(
        None, description="Pins it, from the hosts' repositories. A change drains the nodes as an upgrade does."
    )


class Encryption(Model):
    key_revision: Annotated[Count, Field(ge=1, le=10**14)] = Field(
        1, description="Raise it to rotate the key that encrypts Secrets in etcd."
    )
