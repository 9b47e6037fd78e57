"""Faults in who speaks to which router."""

from collections.abc import Iterator

from slipway.settings import load_balancer_roles
from slipway.settings.base import Fault, Path
from slipway.settings.combinations import POD_NETWORKS
from slipway.settings.stack import Settings

_LABELS: Path = ("nodes", "*", "labels")


def faults(settings: Settings) -> Iterator[Fault]:
    peers = settings.bgp.peers
    has_cluster = settings.cluster or settings.kubeconfig
    if peers and has_cluster and settings.network == "none" and load_balancer_roles.pod_network_speaks(settings):
        where = "with `cluster.network: none`" if settings.cluster else "on this cluster"
        message = f"{where} nothing speaks to them; remove them, or add `calico`, `cilium` or a BGP `loadBalancer`"
        yield Fault(("bgp", "peers"), message, (*POD_NETWORKS, ("loadBalancer", "mode"), ("loadBalancer", "speaker")))
    speakers: dict[tuple[str, str], str] = {}
    for name, peer in peers.items():
        path = ("bgp", "peers", name)
        selected = [node for node in settings.nodes if peer.selects(node, settings.nodes[node])]
        if not selected and settings.cluster:
            message = "matches no node's `labels`, so this router learns nothing"
            yield Fault((*path, "nodeSelector"), message, (_LABELS,), warning=True)
        twins = {speakers.setdefault((node, peer.address), name) for node in selected} - {name}
        if settings.kubeconfig:
            # It may have nodes that the stack does not list. Only selectors that disagree on a label keep apart.
            for earlier in list(peers)[: list(peers).index(name)]:
                other = peers[earlier]
                agree = all(other.node_selector.get(key, value) == value for key, value in peer.node_selector.items())
                twins |= {earlier} if agree and other.address == peer.address else set()
        for twin in sorted(twins):
            reads = tuple(("bgp", "peers", one, key) for one in (name, twin) for key in ("address", "nodeSelector"))
            yield Fault(path, f"a node already speaks to {peer.address} as {twin}; remove one of the two", reads)
