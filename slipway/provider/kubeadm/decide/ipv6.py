"""Which of a host's IPv6 addresses its node gets."""

import re
from dataclasses import dataclass
from ipaddress import IPv6Address

from slipway.errors import SlipwayError


@dataclass(frozen=True)
class Ipv6Facts:
    addresses: dict[str, bool]
    """The lasting addresses of the node's interface, and for each whether it is static."""
    listening: tuple[str, ...] = ()
    """The interfaces on which the kernel heeds router advertisements."""
    bird: tuple[int, ...] = ()
    """BIRD's version, if it is installed."""
    needs_ripng: bool = False
    """Whether BIRD has a route that only RIPng gives it."""

    @classmethod
    def parse(cls, output: str) -> "Ipv6Facts":
        """From the lines of observe-ipv6.sh."""
        lines = [line.split() for line in output.splitlines() if line.strip()]
        return cls(
            {str(IPv6Address(words[1])): "dynamic" not in words for words in lines if words[0] == "address"},
            tuple(words[1] for words in lines if words[0] == "listening"),
            next((tuple(map(int, re.findall(r"\d+", words[1]))) for words in lines if words[0] == "bird"), ()),
            ["ripng"] in lines,
        )


def node_address(name: str, ipv4: str, facts: Ipv6Facts, wanted: str | None) -> str:
    """Chooses the node's IPv6 address.

    `wanted` is the one in the settings, or else the one that an earlier run chose.
    """
    own = sorted(facts.addresses)
    if wanted and wanted not in own:
        raise SlipwayError(
            f"the interface with {ipv4} does not have {wanted}; its IPv6 addresses are {', '.join(own) or 'none'}",
            f"Give it that address, or correct nodes.{name}.privateAddress.",
        )
    if not own:
        raise SlipwayError(
            f"the cluster is dual-stack, but the interface with {ipv4} has no IPv6 address beyond its link",
            "Give it one that lasts, and check that IPv6 is not disabled there.",
        )
    candidates = [wanted] if wanted else [address for address in own if facts.addresses[address]] or own
    if len(candidates) > 1:
        raise SlipwayError(
            f"it has several IPv6 addresses: {', '.join(candidates)}",
            f"Choose one, as in nodes.{name}.privateAddress: [{ipv4}, {candidates[0]}].",
        )
    return candidates[0]


def check_unchanged(name: str, joined: str | None, wanted: str | None) -> None:
    """Refuses a new IPv6 address, since the kubelet's addresses are written when the node joins."""
    if joined and wanted and joined != wanted:
        raise SlipwayError(
            f"The IPv6 address of {name} cannot change in place (from {joined} to {wanted}).",
            f"Put it back, or remove {name} in one run and add it in the next.",
        )
