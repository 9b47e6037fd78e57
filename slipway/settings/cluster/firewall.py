"""The `cluster.firewall` settings."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from slipway.settings.core.base import Model
from slipway.settings.core.ip_families import AnyCidr
from slipway.settings.core.scalars import Listed, Word

CILIUM_HEALTH, HUBBLE = 4240, 4244
"""The usual ports of Cilium's health checks and of Hubble, without which pod traffic still flows."""


def _port(text: str) -> str:
    port = re.sub(r"\s", "", text).lower()
    match = re.fullmatch(r"([1-9]\d{0,4})/(tcp|udp)|ipip|esp", port, re.ASCII)
    if not match or int(match[1] or 0) > 65535:
        raise ValueError(f"{text!r} is not a port; write it with its protocol, as in 8472/udp, or write ipip or esp")
    return port


class Firewall(Model):
    manage: bool = Field(
        False, description="Slipway adds the rules that the stack needs to firewalld or ufw, and removes them on reset."
    )
    node_networks: Annotated[list[AnyCidr], Listed] = Field(
        [], description="Networks that hold nodes. A host always admits the subnet of its own private address."
    )
    ports: Annotated[list[Annotated[Word, AfterValidator(_port)]], Listed] = Field(
        [], description="Further ports that nodes need of each other, such as `8472/udp`, or `ipip` or `esp`."
    )
