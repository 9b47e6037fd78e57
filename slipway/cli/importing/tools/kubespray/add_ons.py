"""Kubespray's add-ons, as `loadBalancer` and `charts`."""

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.kubernetes import number
from slipway.cli.importing.tools.kubespray.variables import Variables
from slipway.settings.helm import ChartDefaults

# The versions are those that Kubespray installs.
_CERT_MANAGER = ChartDefaults("cert-manager", "https://charts.jetstack.io", "v1.15.3", "cert-manager", "cert-manager")
_FEATURE_DISCOVERY = ChartDefaults(
    "node-feature-discovery",
    "https://kubernetes-sigs.github.io/node-feature-discovery/charts",
    "0.16.4",
    "node-feature-discovery",
    "node-feature-discovery",
)


def convert(draft: Draft, given: Variables) -> None:
    if given["metallb_enabled"].on:
        _metallb(draft, given)
    for name in ("kubelet_rotate_server_certificates", "kubelet_csr_approver_enabled", "kubelet_csr_approver_values"):
        draft.skip(given[name], "Slipway has kubelets' serving certificates signed and renewed by default")
    if given["metrics_server_enabled"].on:
        kubernetes.metrics_server(draft, given["metrics_server_enabled"])
    for name, chart, values in (
        ("cert_manager", _CERT_MANAGER, {"crds": {"enabled": True}}),
        ("node_feature_discovery", _FEATURE_DISCOVERY, {}),
    ):
        if given[f"{name}_enabled"].on:
            path = kubernetes.add_on(draft, chart, values, given[f"{name}_enabled"])
            draft.convert((*path, "namespace"), given[f"{name}_namespace"])


def _metallb(draft: Draft, given: Variables) -> None:
    config = given["metallb_config"]
    draft.put("loadBalancer.speaker", "metallb", given["metallb_enabled"])
    draft.copy("loadBalancer.addresses", given["metallb_ip_range"])
    for pool in config["address_pools"].entries:
        path = ("loadBalancer", "pools", pool.key)
        draft.copy((*path, "addresses"), pool["ip_range"])
        draft.copy((*path, "autoAssign"), pool["auto_assign"])
        draft.copy((*path, "avoidBuggyIPs"), pool["avoid_buggy_ips"])
    peers = config["layer3.metallb_peers"].entries
    for peer in peers:
        draft.copy(("bgp", "peers", peer.key, "address"), peer["peer_address"])
        draft.convert(("bgp", "peers", peer.key, "asn"), peer["peer_asn"], number)
        draft.convert(("bgp", "peers", peer.key, "password"), peer["password"])
        draft.convert("bgp.asn", peer["my_asn"], number)
    if peers:
        draft.skip(config["layer2"], "Slipway announces all pools in one way, which here is BGP")
    else:
        pools = [pool.key for pool in config["address_pools"].entries]
        draft.put("loadBalancer.mode", "layer2", *(each for each in config["layer2"].items if each.text in pools))
