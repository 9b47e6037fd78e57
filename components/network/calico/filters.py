"""The BGPFilters that decide which routes a node passes on, and which it takes from its routers.

The first rule that matches decides. If none does, Calico imports the route, and exports it if it lies in an IPPool or
is one that the node announces.
"""

from collections.abc import Sequence

from slipway.components.network.calico.objects import Spec
from slipway.settings.calico import Calico
from slipway.settings.core.ip_families import is_ipv6

BETWEEN_NODES = "slipway-own-routes"


def name_for_routers(calico: Calico) -> str:
    return "slipway-with-pod-routes" if calico.bgp.announce_pods else "slipway-no-pod-routes"


def for_routers(calico: Calico, pods: Sequence[str], pools: Sequence[str], *, loopback: bool, ipv6: bool) -> Spec:
    """Returns the filter of the routers' sessions, given the networks of `pods` and of LoadBalancer addresses."""
    spec: Spec = {}
    for family, everything in {"V4": "0.0.0.0/0", **({"V6": "::/0"} if ipv6 else {})}.items():
        own_pods, own_pools, wanted = (
            [cidr for cidr in cidrs if is_ipv6(cidr) == is_ipv6(everything)]
            for cidrs in (pods, pools, calico.bgp.import_routes)
        )
        exports = []
        if not loopback and calico.filters_by_source:
            # A router that heard of a `Local` Service from a node without its pods would send traffic there.
            exports += _rules("Reject", own_pools, source="RemotePeers")
        if loopback or not (own_pods or calico.bgp.announce_pods):
            exports += _rules("Accept", own_pools)
        if calico.bgp.announce_pods:
            wanted += own_pods or [everything]  # the routers may be the only source of other nodes' pod routes
        else:
            exports += _rules("Reject", own_pods or [everything])
        imports = _rules("Reject", own_pools) + _rules("Accept", wanted) if wanted else []
        spec |= {f"export{family}": exports, f"import{family}": imports + _rules("Reject", [everything])}
    return {key: rules for key, rules in spec.items() if rules}


def between_nodes() -> Spec:
    """Returns a filter under which a node passes on no route that it learned.

    Between nodes of many AS numbers, each route would otherwise travel along every possible path.
    """
    return {key: [{"action": "Reject", "source": "RemotePeers"}] for key in ("exportV4", "exportV6")}


def _rules(action: str, cidrs: Sequence[str], **match: str) -> list[Spec]:
    return [{"action": action, "matchOperator": "In", "cidr": cidr, **match} for cidr in cidrs]
