"""Decides whether a running cluster may move to the local proxy, and which control plane its kubeconfig names.

The functions take the Cluster's inputs as raw properties, since a preview needs the same answers.
"""

from collections.abc import Iterable

from slipway.contract.properties import Change, Properties
from slipway.errors import SlipwayError
from slipway.maps import lookup
from slipway.provider.kubeadm.decide.update_validation import RESTORE, NodeIdentity
from slipway.settings.cluster import Cluster, local_proxy


def _is_on(inputs: Properties) -> bool:
    return bool(lookup(inputs, "settings.localProxy"))


def is_introduced(olds: Properties, news: Properties) -> bool:
    """Whether nodes that reach an only control plane at its own address are to go through the proxy from now on."""
    if _is_on(olds) or not _is_on(news):
        return False
    host = (olds.get("endpoint") or lookup(olds, "settings.virtualIp") or "").partition(":")[0]
    return host in ("", *(member.get("privateAddress") for member in olds["roster"].values()))


def check(olds: Properties, news: Properties) -> None:
    if _is_on(olds) and not _is_on(news):
        raise SlipwayError(
            "The nodes reach the API through their local proxies, and this edit would turn those off.",
            "Set cluster.localProxy to true, and give a load balancer for people as cluster.externalEndpoint. "
            f"To move the nodes to another endpoint, take a backup: {RESTORE}.",
        )
    roster = NodeIdentity.parse_all(news["roster"])
    left_out = sorted(name for name, node in roster.items() if node.in_maintenance or node.held_back)
    if is_introduced(olds, news) and left_out:
        raise SlipwayError(
            f"Every node must move to its local proxy in one run, and this one leaves out {', '.join(left_out)}.",
            "Remove cluster.upgrade.canaries and each `inMaintenance` first.",
        )


def check_all_are_listed(nodes: Iterable[str], listed: Iterable[str]) -> None:
    if others := sorted(set(nodes) - set(listed)):
        raise SlipwayError(
            f"{', '.join(others)} would get no local proxy, and kube-proxy there would lose the API.",
            "Slipway moves only the nodes in the stack file. Remove these first, or scale their pool to zero.",
        )


def urls(inputs: Properties) -> dict[str, str]:
    """Returns the URL of each control plane that the kubeconfig may name. It is empty if an endpoint serves instead."""
    if not _is_on(inputs) or inputs.get("externalEndpoint"):
        return {}
    port = int(lookup(inputs, "settings.apiPort") or Cluster.model_fields["api_port"].default)
    servers = {name: node for name, node in NodeIdentity.parse_all(inputs["roster"]).items() if node.control_plane}
    in_service = [name for name, node in servers.items() if not node.in_maintenance] or servers
    return {name: f"https://{servers[name].private_address}:{port}" for name in sorted(in_service)}


def successors(url: str, olds: Properties, news: Properties) -> dict[str, str]:
    """Returns the control planes to which the kubeconfig must move from `url`, or none if it can stay."""
    after = urls(news)
    if url in after.values():
        return {}
    return {name: each for name, each in after.items() if each == urls(olds).get(name)} or after


def changes(state: Properties, olds: Properties, news: Properties) -> list[Change]:
    return [Change(("url",), of_input=False)] if _is_on(news) and successors(state["url"], olds, news) else []


def endpoint_after(endpoint: str, olds: Properties, news: Properties) -> str:
    return local_proxy.ENDPOINT if is_introduced(olds, news) else endpoint
