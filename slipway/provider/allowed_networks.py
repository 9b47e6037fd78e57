"""The check of `allowedNetworks` that the clouds share."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network

from slipway.provider.kubeadm.decide.preflight.problems import Problem

_FOR_DOCUMENTATION = [IPv4Network(cidr) for cidr in ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")]


def problems(section: str, networks: Sequence[str]) -> Iterator[Problem]:
    """An example's network is valid in a file, but Slipway could not log in to the machines that it has paid for."""
    if networks and all(any(map(IPv4Network(each).subnet_of, _FOR_DOCUMENTATION)) for each in networks):
        cause = f"`allowedNetworks` has only {', '.join(networks)}, which is for examples, so nobody could log in"
        yield Problem(section, "access", cause, "Put the address at which the internet sees you there.")
