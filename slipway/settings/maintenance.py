"""The `maintenance` section and the settings `cluster.encryption` and `cluster.ca`."""

from typing import Annotated

from pydantic import Field

from slipway.settings.core.base import Model
from slipway.settings.core.effects import Effect
from slipway.settings.core.scalars import Count


class Maintenance(Model):
    revision: Annotated[Count, Field(ge=0, le=10**14), Effect.REBOOT_NODE] = Field(
        0, description="Raise it to drain, update and reboot every node, in the order and batches of an upgrade."
    )


class Encryption(Model):
    key_revision: Annotated[Count, Field(ge=1, le=10**14)] = Field(
        1, description="Raise it to rotate the key that encrypts Secrets in etcd."
    )


class Ca(Model):
    revision: Annotated[Count, Field(ge=1, le=10**14)] = Field(
        1, description="Raise it to rotate the CAs and the service-account key. That restarts most pods."
    )
