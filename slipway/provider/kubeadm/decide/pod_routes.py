"""How the nodes of the routed network learn the routes to each other's pods."""

from collections.abc import Mapping

from slipway.contract.kubeadm import Ipv6Protocol
from slipway.errors import SlipwayError
from slipway.host.facts import HostFacts
from slipway.provider.kubeadm.decide.ipv6 import Ipv6Facts
from slipway.settings.cluster import Cluster
from slipway.settings.core.scalars import as_ip

_CHECK = "RouteAuthentication"
_BIRD_WITH_KEYS = (2, 0, 9)
OLD_BIRD = "its BIRD is older than 2.0.9, and cannot authenticate IPv6 routes"
OLD_BIRD_REMEDY = (
    f"Use a newer system, such as Ubuntu 24.04. Or list {_CHECK} in cluster.ignorePreflightErrors, "
    "with which any host on the nodes' network can announce routes to their IPv6 pods."
)


def wanted_for_ipv6(settings: Cluster) -> Ipv6Protocol | None:
    """RIPng has no authentication, so it must be asked for by name. `all` does not ask for it."""
    if not (settings.network == "routed" and settings.pod_cidr_ipv6):
        return None
    return "ripng" if _CHECK.lower() in map(str.lower, settings.ignore_preflight_errors) else "babel"


def ipv6_protocols(settings: Cluster, facts: Ipv6Facts) -> list[Ipv6Protocol]:
    """Returns what a node runs now. It keeps RIPng for as long as it knows another node by nothing else."""
    if facts.bird and facts.bird < _BIRD_WITH_KEYS:
        return ["ripng"]
    return ["babel", "ripng"] if facts.needs_ripng or wanted_for_ipv6(settings) == "ripng" else ["babel"]


def check_one_segment(name: str, facts: HostFacts, addresses: Mapping[str, str]) -> None:
    """Refuses to end a node's sessions with its routers, if only they lead to some other node's pods."""
    from slipway.host import firewall_rules  # it loads the add-ons' settings, which most previews do not need

    own = addresses[name]
    subnets = [str(each.network) for all_of in facts.networks.values() for each in all_of if str(each.ip) == own]
    beyond = firewall_rules.outside(subnets, filter(as_ip, addresses.values()))
    if subnets and (names := sorted(other for other, address in addresses.items() if address in beyond)):
        raise SlipwayError(
            f"It would no longer exchange pod routes with a router, and {names[0]} is outside its subnet "
            f"{subnets[0]}, so their pods would lose each other.",
            "Keep its bgp.peers. A loadBalancer in the mode `bgp` takes those sessions for itself, so use "
            "`mode: layer2`, or build the cluster with Calico or Cilium. If static routes lead to each node's pods, "
            "list Reachability in cluster.ignorePreflightErrors.",
            host=name,
        )
