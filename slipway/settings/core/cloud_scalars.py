"""What the sections of clouds share: lists of source networks, and spreading machines by their names."""

import ipaddress
import re
import zlib
from typing import Annotated

from pydantic import AfterValidator

from slipway.settings.core.scalars import Word, as_ip, cidr


def _source(value: str) -> str:
    if value in ("*", "Internet"):
        raise ValueError("must be a network; for everyone, write 0.0.0.0/0")
    return f"{value}/32" if as_ip(value) else cidr(value)


def merged(networks: list[str]) -> list[str]:
    """Collapses overlapping networks, which a cloud may reject in a firewall's rule."""
    return [str(network) for network in ipaddress.collapse_addresses(map(ipaddress.IPv4Network, networks))]


def spread_index(name: str) -> int:
    """A stable index for spreading machines over zones: the name's number minus 1, or else a hash of the name."""
    number = re.search(r"\d+$", name)
    return int(number[0]) - 1 if number else zlib.crc32(name.encode())


Source = Annotated[Word, AfterValidator(_source)]
