"""Checks BGP sessions. BIRD and Cilium report their state. MetalLB and kube-vip are judged by their connections."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from ipaddress import ip_address

from slipway.maps import lookup
from slipway.provider.kubeadm.decide.network_check import Pod
from slipway.provider.kubeadm.status.api_facts import CILIUM_BGP, METALLB_PEERS, ApiFacts, Object
from slipway.provider.kubeadm.status.checks.finding import Finding, problem
from slipway.provider.kubeadm.status.expected import Expected, Workload
from slipway.provider.kubeadm.status.facts import Observed


def _down(node: str, peer: str, state: str, look: str) -> Finding:
    remedy = f"Check the router's side, its AS number and password, and TCP 179 on the way. See `{look}`."
    return problem("bgp", node, f"the BGP session of {node} with {peer} is down{state and f' ({state})'}", remedy)


def _kube_vip_peers(live: Object) -> list[str]:
    variables = (each for box in lookup(live, "spec.template.spec.containers") or () for each in box.get("env", ()))
    written = next((each.get("value", "") for each in variables if each["name"] == "bgp_peers"), "")
    return [peer.strip("[]") for peer in re.findall(r"(?:^|,)(\[[^]]+]|[\d.]+):", written)]


def _is_metallb(live: Object) -> bool:
    labels = live["metadata"].get("labels", {})
    return (labels.get("app.kubernetes.io/name"), labels.get("app.kubernetes.io/component")) == ("metallb", "speaker")


def speakers(api: ApiFacts, workloads: Sequence[Workload]) -> list[Object]:
    """Returns the DaemonSets of MetalLB and kube-vip that have peers."""
    found = (api.objects[each.path] for each in workloads if each.kind == "DaemonSet" and each.path in api.objects)
    return [live for live in found if _kube_vip_peers(live) or (_is_metallb(live) and api.items(METALLB_PEERS))]


def _selects(selector: Object, labels: Mapping[str, str]) -> bool:
    def holds(rule: Object) -> bool:
        matches = labels.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in labels
        return matches == (rule["operator"] in ("In", "Exists"))

    has_labels = (selector.get("matchLabels") or {}).items() <= labels.items()
    return has_labels and all(map(holds, selector.get("matchExpressions") or ()))


def _metallb_peers(api: ApiFacts, labels: Mapping[str, str]) -> list[str]:
    return [
        spec["peerAddress"]
        for spec in (peer["spec"] for peer in api.items(METALLB_PEERS))
        if spec.get("peerAddress")
        and spec.get("peerPort", 179) == 179
        and any(_selects(selector, labels) for selector in spec.get("nodeSelectors") or [{}])
    ]


def of_cilium(observed: Observed, away: Collection[str]) -> Iterator[Finding]:
    api = observed.api
    for config in next(filter(None, map(api.items, CILIUM_BGP)), []):
        node = api.nodes.get(config["metadata"]["name"])
        peers = (peer for each in lookup(config, "status.bgpInstances") or () for peer in each.get("peers") or ())
        for peer in peers if node and node.ready and node.name not in away else ():
            if node and (state := peer.get("peeringState", "established")) != "established":
                yield _down(node.name, peer["peerAddress"], state, f"kubectl describe ciliumbgpnodeconfig {node.name}")


def sessions(expected: Expected, observed: Observed) -> Iterator[Finding]:
    api = observed.api
    # Calico peers nodes with each other, and waits on loopback for a MetalLB that may not run on every node.
    excused = {node.address for name, node in api.nodes.items() if not node.ready or name in observed.unreachable}
    excused |= {expected.spec.roster[name].private_address for name in expected.away & expected.spec.roster.keys()}
    for name, host in observed.hosts.items():
        for peer, state in host.bgp_down.items():
            if state != "Passive" and peer not in excused and not peer.startswith("127."):
                is_ours = "bird" in host.facts.active
                look = f"slipway ssh {name} -- birdc show protocols all" if is_ours else "calicoctl node status"
                yield _down(name, peer, state, look)
    yield from of_cilium(observed, expected.away)
    for live in speakers(api, expected.workloads):
        for body in api.pods_of(live):
            pod = Pod.parse(body)
            if pod.not_ready_reason or pod.node not in observed.hosts or pod.node not in api.nodes:
                continue
            wanted = _kube_vip_peers(live) or _metallb_peers(api, api.nodes[pod.node].labels)
            look = f"kubectl --namespace {live['metadata']['namespace']} logs {body['metadata']['name']}"
            for peer in sorted({str(ip_address(each)) for each in wanted} - observed.hosts[pod.node].bgp_peers):
                yield _down(pod.node, peer, "", look)
