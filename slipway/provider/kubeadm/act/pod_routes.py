"""Setting up the routed network on a node."""

from slipway.contract.kubeadm import Access, Ipv6Protocol, NodeSpec
from slipway.host import files as host_files
from slipway.host.facts import HostFacts
from slipway.host.files import ipv6 as ipv6_files
from slipway.host.remote import Remote
from slipway.provider.kubeadm.act import hosts, ipv6
from slipway.provider.kubeadm.decide import pod_routes
from slipway.provider.kubeadm.decide.preflight import requirements
from slipway.provider.kubeadm.decide.preflight.problems import is_waived
from slipway.provider.runtime.handler import Operation
from slipway.settings.cluster import Cluster


async def install(
    op: Operation, remote: Remote, spec: NodeSpec, facts: HostFacts, node_cidr: str, node_cidr_ipv6: str
) -> Ipv6Protocol | None:
    """Returns the weakest protocol from which the node now takes IPv6 routes."""
    protocols: list[Ipv6Protocol] = []
    if pods := spec.settings.pod_cidr_ipv6:
        protocols = pod_routes.ipv6_protocols(spec.settings, await ipv6.observe(remote, facts, spec.private_address))
        await hosts.install(remote, ipv6_files.routes(node_cidr_ipv6, pods))
    interface, config = hosts.interface(remote, facts, spec.private_address), requirements.platform(facts).bird_config
    network = host_files.routed_network(spec, node_cidr, interface, config, node_cidr_ipv6, protocols)
    await hosts.install(remote, *network)

    if "ripng" in protocols and pod_routes.wanted_for_ipv6(spec.settings) == "babel":
        if "babel" in protocols:
            await op.warn(
                f"{spec.name} still accepts IPv6 routes by RIPng, which has no authentication, because it does not "
                "hear every other node by Babel yet.\nAllow UDP 6696 from fe80::/10 between the nodes, and run "
                "`pulumi up --refresh` again."
            )
        else:
            await op.warn(f"{spec.name}: {pod_routes.OLD_BIRD}.\n{pod_routes.OLD_BIRD_REMEDY}")
    return protocols[-1] if protocols else None


async def check_without_routers(op: Operation, name: str, access: Access, settings: Cluster) -> None:
    """Checks a node that is about to lose its last router. A run that does not know the other nodes cannot."""
    addresses = {each: node.private_address for each, node in (op.session.roster or {}).items()}
    if name in addresses and not is_waived(settings, "Reachability"):
        pod_routes.check_one_segment(name, await hosts.observe(op.remote(name, access)), addresses)
