"""A fake of Calico's BGP: which sessions come up for a stack's objects, and where routes travel.

It follows the source of confd 3.32.1 and of Calico's BIRD. All routers count as one network that shares its routes.
"""

import itertools
import re
from dataclasses import dataclass, field
from ipaddress import ip_interface, ip_network

ROUTERS, METALLB = "the routers", "MetalLB"
_AS, _REFLECTOR = "projectcalico.org/ASNumber", "projectcalico.org/RouteReflectorClusterID"


@dataclass
class Node:
    address: str
    """With the prefix length of its network."""
    labels: dict = field(default_factory=dict)


def _inside(prefix, cidr):
    prefix, network = ip_network(prefix), ip_network(cidr)
    return prefix.version == network.version and prefix.subnet_of(network)


class Calico:
    """`local` has the nodes with the pods of each `Local` Service's address. The routers themselves send `foreign`."""

    def __init__(self, graph, nodes, *, local=None, foreign=(), pods="10.244.0.0/16"):
        self._graph, self._nodes, self._pods, self._local = graph, nodes, pods, local or {}
        self._configuration = graph.specs("BGPConfigurationPatch")["default"]
        self._annotations = {name: each["metadata"]["annotations"] for name, each in graph.of("NodePatch").items()}
        self.blocks = dict(zip(nodes, map(str, ip_network(pods).subnets(new_prefix=26)), strict=False))
        self.failed = set()
        """The sessions that do not come up when all nodes have just booted."""
        self._sessions = [*self._mesh(), *self._peers()]
        self._paths = set()
        for node in nodes:
            for prefix in (self.blocks[node], *self._announced(node)):
                self._spread(prefix, (node,))
        if "metallb" in graph.specs("BGPPeer"):
            for address, holders in self._local.items():
                for node in holders:
                    self._spread(f"{address}/32", (METALLB, node))
        for prefix in foreign:
            self._spread(prefix, (ROUTERS,))

    def next_hops(self, prefix):
        """The nodes to which the routers send this prefix."""
        return {path[-2] for known, path in self._paths if known == prefix and path[1:] and path[-1] == ROUTERS}

    def learned(self, node):
        return {prefix for prefix, path in self._paths if path[1:] and path[-1] == node}

    def paths(self, prefix, node):
        return {path for known, path in self._paths if known == prefix and path[-1] == node}

    def _asn(self, node):
        return int(self._annotations.get(node, {}).get(_AS, self._configuration["asNumber"]))

    def _mesh(self):
        members = [node for node in self._nodes if _REFLECTOR not in self._annotations.get(node, {})]
        if not self._configuration.get("nodeToNodeMeshEnabled", True):
            return
        for one, other in itertools.permutations(members, 2):
            # confd takes a neighbour without the annotation to have the node's own number.
            guessed = not all(_AS in self._annotations.get(node, {}) for node in (one, other))
            # The mesh sets no `multihop`, which only sessions within one AS have by default.
            apart = len({ip_interface(self._nodes[node].address).network for node in (one, other)}) > 1
            if self._asn(one) != self._asn(other) and (guessed or apart):
                self.failed.add(frozenset((one, other)))
            else:
                yield one, other, []

    def _peers(self):
        for spec in self._graph.specs("BGPPeer").values():
            if "peerSelector" not in spec and spec.get("peerIP", "127.0.0.1") == "127.0.0.1":
                continue  # MetalLB's objects, and the session with it
            filters = [self._graph.specs("BGPFilter")[name] for name in spec.get("filters", [])]
            for node in [spec["node"]] if "node" in spec else self._selected(spec.get("nodeSelector", "all()")):
                if "reachableBy" in spec and (spec["peerIP"], spec["reachableBy"]) not in self._kernel_routes(node):
                    # BIRD starts in graceful restart, and writes its own route only once the session is up.
                    self.failed.add(frozenset((node, spec["peerIP"])))
                    continue
                for other in self._selected(spec["peerSelector"]) if "peerSelector" in spec else [ROUTERS]:
                    yield from [(node, other, filters), (other, node, filters)]

    def _selected(self, selector):
        return self._labelled(dict(re.findall(r"(\S+) == '(.*?)'", selector)))

    def _labelled(self, labels):
        def all_of(name):
            return {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **self._nodes[name].labels}

        return [name for name in self._nodes if labels.items() <= all_of(name).items()]

    def _kernel_routes(self, node):
        """Those that the host's own unit or a pod adds, before BIRD does."""
        if host := self._graph.get(f"Host cluster-{node}"):
            yield from ((router, host.inputs["gateway"]) for router in host.inputs.get("routers", []))
        for spec in self._graph.specs("DaemonSet").values():
            pod = spec["template"]["spec"]
            terms = next(iter(pod.get("affinity", {}).get("nodeAffinity", {}).values()), {}).get("nodeSelectorTerms")
            named = not terms or any(term.get("matchFields", [{}])[0].get("values") == [node] for term in terms)
            if named and pod.get("hostNetwork") and node in self._labelled(pod.get("nodeSelector", {})):
                variables = {each["name"]: each.get("value") for each in pod["containers"][0].get("env", [])}
                rows = map(str.split, variables.get("ROUTES", "").splitlines())
                yield from ((router, gateway) for name, router, gateway in rows if name in (node, "*"))

    def _announced(self, node):
        pools = [each["cidr"] for each in self._configuration.get("serviceLoadBalancerIPs", [])]
        return pools + [f"{address}/32" for address, holders in self._local.items() if pools and node in holders]

    def _spread(self, prefix, path):
        """Calico has `add paths on`, so every path travels, and not only the best."""
        self._paths.add((prefix, path))
        for sender, receiver, filters in self._sessions:
            if sender != path[-1] or receiver in path or not self._bgp_allows(path, receiver):
                continue
            sent = sender == ROUTERS or self._verdict(filters, "export", prefix, path, self._exports(sender, prefix))
            if sent and (receiver == ROUTERS or self._verdict(filters, "import", prefix, path, True)):
                self._spread(prefix, (*path, receiver))

    def _bgp_allows(self, path, receiver):
        numbers = [self._asn(each) if each in self._nodes else each for each in (*path, receiver)]
        if numbers[-1] != numbers[-2]:
            return numbers[-1] not in numbers[:-1]
        reflects = _REFLECTOR in self._annotations.get(path[-1], {})
        return len(path) == 1 or numbers[-3] != numbers[-2] or reflects

    def _exports(self, node, prefix):
        """What Calico sends where no filter decides. It does not ask where a route came from."""
        pools = [{"cidr": self._pods}, *self._graph.specs("IPPool").values()]
        if any(_inside(prefix, pool["cidr"]) for pool in pools if pool.get("disableBGPExport")):
            return False
        return any(_inside(prefix, cidr) for cidr in [*self._announced(node), *(pool["cidr"] for pool in pools)])

    def _verdict(self, filters, direction, prefix, path, otherwise):
        for rule in (rule for each in filters for rule in each.get(f"{direction}V{ip_network(prefix).version}", [])):
            assert rule.keys() <= {"action", "cidr", "matchOperator", "source"}
            assert rule.get("matchOperator") == ("In" if "cidr" in rule else None)
            if _inside(prefix, rule.get("cidr", prefix)) and ("source" not in rule or len(path) > 1):
                return rule["action"] == "Accept"
        return otherwise
