"""Making a host of a dual-stack cluster ready for IPv6."""

from slipway.contract.kubeadm import HostSpec, HostState
from slipway.errors import SlipwayError
from slipway.host.facts import HostFacts
from slipway.host.files import ipv6 as ipv6_files
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import hosts
from slipway.provider.kubeadm.decide import ipv6


async def observe(remote: Remote, facts: HostFacts, ipv4: str) -> ipv6.Ipv6Facts:
    interface = hosts.interface(remote, facts, ipv4)
    return ipv6.Ipv6Facts.parse(await remote.run("observe-ipv6", interface=interface.name))


async def address(remote: Remote, spec: HostSpec, facts: HostFacts, ipv4: str, earlier: HostState | None) -> str | None:
    """Returns the node's IPv6 address, or None in an IPv4 cluster. It changes nothing."""
    if not spec.settings.pod_cidr_ipv6:
        return None
    observed = await observe(remote, facts, ipv4)
    wanted = spec.private_address_ipv6 or (earlier.private_address_ipv6 if earlier else None)
    try:
        return ipv6.node_address(spec.name, ipv4, observed, wanted)
    except SlipwayError as error:
        raise remote.error(error.cause, error.remedy) from None


async def forward(remote: Remote, facts: HostFacts, state: HostState) -> None:
    if state.private_address_ipv6:
        file_set = ipv6_files.forwarding((await observe(remote, facts, state.private_address)).listening)
        await hosts.install(remote, file_set)
        await remote.run("forward-ipv6", file=file_set.files[0].path)
