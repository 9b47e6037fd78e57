"""The private network, the firewall and the pod network."""

import contextlib
import ipaddress
from collections.abc import Iterator

from slipway.cli.importing.tools import kubernetes
from slipway.cli.importing.tools.draft import Draft
from slipway.cli.importing.tools.setting import Setting

_OF_VERSION_1 = ("location", "public_ssh_key_path", "ssh_allowed_networks", "api_allowed_networks")
_CILIUM_VALUES = {
    "routing_mode": "routingMode",
    "tunnel_protocol": "tunnelProtocol",
    "hubble_enabled": "hubble.enabled",
    "hubble_relay_enabled": "hubble.relay.enabled",
    "hubble_ui_enabled": "hubble.ui.enabled",
    "operator_replicas": "operator.replicas",
    "operator_memory_request": "operator.resources.requests.memory",
    "agent_memory_request": "resources.requests.memory",
}


def convert(draft: Draft, given: Setting) -> None:
    network = given["networking"]
    ssh, api = (network["allowed_networks"][key] or given[f"{key}_allowed_networks"] for key in ("ssh", "api"))
    _allowed_networks(draft, ssh, api)
    _open_ports(draft, network)
    draft.convert("hetzner.networkCidr", network["private_network.subnet"] or given["private_network_subnet"])
    draft.copy("hetzner.publicAddresses", network["public_network.ipv4"] or given["enable_public_net_ipv4"])
    kubernetes.cidr(draft, "podCidr", (network["cluster_cidr"] or given["cluster_cidr"], "10.244.0.0/16"))
    kubernetes.cidr(draft, "serviceCidr", (network["service_cidr"] or given["service_cidr"], "10.43.0.0/16"))
    draft.convert("cluster.dnsDomain", network["cluster_domain"])
    encryption = network["cni.encryption"] or given["enable_encryption"]
    # Version 1 encrypted only when asked.
    by_default = bool(network) or not any(given[key] for key in _OF_VERSION_1)
    _pod_network(draft, network["cni"], encryption, is_encrypted=encryption.on if encryption else by_default)


def _ipv4(draft: Draft, given: Setting) -> list[Setting]:
    for each in given.items:
        if ":" in each.text:
            draft.skip(each, "Slipway's servers have no IPv6 address")
    return [each for each in given.items if each.text and ":" not in each.text]


def _common(one: list[Setting], other: list[Setting]) -> Iterator[str]:
    for first, second in ((first, second) for first in one for second in other):
        with contextlib.suppress(ValueError):
            ours, theirs = (ipaddress.IPv4Network(each.text, strict=False) for each in (first, second))
            if ours.overlaps(theirs):
                yield first.text if ours.subnet_of(theirs) else second.text


def _allowed_networks(draft: Draft, ssh: Setting, api: Setting) -> None:
    """One list guards both, so it holds those who could reach both. The default of everyone is not carried."""
    for_ssh, for_api = _ipv4(draft, ssh), _ipv4(draft, api)
    both = set(_common(for_ssh, for_api)) if ssh and api else {each.text for each in for_ssh or for_api}
    for each in (*for_ssh, *for_api):
        if each.text in both:
            draft.extend(("hetzner", "allowedNetworks"), [each.text], each)
        else:
            draft.skip(each, "`allowedNetworks` guards both SSH and the API, and this network could not reach both")


def _open_ports(draft: Draft, network: Setting) -> None:
    for rule in network["allowed_networks.custom_firewall_rules"].items:
        protocol, port = rule["protocol"].text or "tcp", rule["port"].text or "any"
        if rule["direction"].text not in ("", "in") or protocol not in ("tcp", "udp"):
            draft.skip(rule, "`openPorts` only lets TCP and UDP in, and outgoing traffic is not filtered")
            continue
        key = ("1-65535" if port == "any" else port) + ("/udp" if protocol == "udp" else "")
        for source in _ipv4(draft, rule["source_ips"]):
            sources = (source, rule["protocol"], rule["port"], rule["direction"])
            draft.extend(("hetzner", "openPorts", key), [source.text], *sources)
    switch, ports = network["node_port_firewall_enabled"], network["node_port_range"]
    if switch.on:
        for suffix in ("", "/udp"):
            draft.put(("hetzner", "openPorts", (ports.text or "30000-32767") + suffix), ["0.0.0.0/0"], switch, ports)
    elif not switch.off:
        draft.note("hetzner-k3s opens node ports to everyone, and Slipway does not. List yours in `hetzner.openPorts`.")


def _pod_network(draft: Draft, cni: Setting, encryption: Setting, *, is_encrypted: bool) -> None:
    mode, chosen = cni["mode"].text.lower() or "flannel", (cni["enabled"], cni["mode"])
    if cni["enabled"].off:
        draft.put("cluster.network", "none", cni["enabled"])
    elif mode not in ("flannel", "cilium"):
        draft.put("cluster.network", mode, *chosen)  # for validation to name
    elif mode == "cilium":
        draft.put("cilium.kubeProxy.replace", True, *chosen)
        _cilium(draft, cni, encryption, is_encrypted=is_encrypted)
    elif is_encrypted:
        draft.put("cilium.encryption", "wireguard", encryption, *chosen)
        draft.note("Slipway does not install Flannel, so the file has Cilium, which also encrypts with WireGuard.")
    else:
        kubernetes.calico_in_place_of(draft, "Flannel")
        draft.put("calico", {}, encryption, *chosen)


def _cilium(draft: Draft, cni: Setting, encryption: Setting, *, is_encrypted: bool) -> None:
    given = cni["cilium"]
    draft.convert("cilium.version", given["chart_version"], lambda text: text.removeprefix("v"))
    if given["helm_values_path"].text:
        draft.convert("cilium.valuesFile", given["helm_values_path"], draft.local_path)
        draft.skip(cni, "the values file replaces it")
        draft.note(
            "Remove `k8sServiceHost` and `k8sServicePort` from Cilium's values file, since they name k3s's proxy."
        )
        return
    if is_encrypted:
        cipher = given["encryption_type"].text or "wireguard"
        draft.put("cilium.encryption.type", cipher, encryption, given["encryption_type"])
        if cipher == "wireguard":
            draft.put("cilium.encryption.nodeEncryption", True)
    else:
        draft.skip(encryption, "switched off")
    for key, value in _CILIUM_VALUES.items():
        draft.copy(f"cilium.values.{value}", given[key])
    if (gateway := cni["cilium_egress_gateway"]).on:
        draft.put("cilium.values.egressGateway.enabled", True, gateway)
        draft.put("cilium.values.bpf.masquerade", True, gateway)
