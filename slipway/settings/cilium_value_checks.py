"""Faults in Cilium's values that the chart renders without a word."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from slipway.settings.base import Fault, Path
from slipway.settings.charts_values import lookup
from slipway.settings.cilium_values import is_on

CHOICES = {
    "bpf.datapathMode": ("auto", "veth", "netkit", "netkit-l2"),
    "encryption.type": ("ipsec", "wireguard", "ztunnel"),
    "hubble.tls.auto.method": ("helm", "cronJob", "certmanager"),
    "identityAllocationMode": ("crd", "kvstore", "doublewrite-readkvstore", "doublewrite-readcrd"),
    "ipam.mode": (
        "cluster-pool",
        "kubernetes",
        "multi-pool",
        "crd",
        "eni",
        "azure",
        "alibabacloud",
        "delegated-plugin",
    ),
    "kubeProxyReplacement": ("true", "false"),
    "loadBalancer.acceleration": ("disabled", "native", "best-effort"),
    "loadBalancer.algorithm": ("random", "maglev"),
    "loadBalancer.mode": ("snat", "dsr", "hybrid"),
    "policyEnforcementMode": ("default", "always", "never"),
    "routingMode": ("tunnel", "native"),
    "tunnelProtocol": ("vxlan", "geneve"),
}
# The chart ignores keys that it does not know. With these, a slip leaves a cluster that works, and is not as meant.
_WATCHED = (
    *CHOICES,
    "bgpControlPlane.enabled",
    "encryption.enabled",
    "encryption.nodeEncryption",
    "encryption.strictMode",
    "etcd.enabled",
    "hostFirewall.enabled",
    "ipam.operator.clusterPoolIPv4PodCIDRList",
    "ipam.operator.clusterPoolIPv6PodCIDRList",
    "k8sServiceHost",
    "k8sServiceHostRef",
    "k8sServicePort",
    "l2announcements.enabled",
    "l2podAnnouncements.enabled",
)


def place(key: str) -> Path:
    return ("cilium", "values", *key.split("."))


def faults(values: Mapping[str, Any]) -> Iterator[Fault]:
    """`values` are the user's, from all sources."""
    yield from _mistyped_keys(values, "")
    for key, choices in CHOICES.items():
        value = lookup(values, key)
        text = str(value).lower() if isinstance(value, bool) else value
        if text not in (None, "", *choices):
            yield Fault(place(key), f"Cilium does not know {value!r}; use one of {', '.join(choices)}")
    if lookup(values, "namespaceOverride"):
        yield Fault(place("namespaceOverride"), "would part Cilium from its Secrets; set `cilium.namespace` instead")
    if lookup(values, "identityAllocationMode") in CHOICES["identityAllocationMode"][1:] and not is_on(
        values, "etcd.enabled"
    ):
        yield Fault(place("identityAllocationMode"), "needs a key-value store; set `cilium.etcd: true`")
    if is_on(values, "autoDirectNodeRoutes") and lookup(values, "routingMode") in (None, "", "tunnel"):
        yield Fault(place("autoDirectNodeRoutes"), "stops agents that tunnel; add the value `routingMode: native`")


def _mistyped_keys(values: Any, prefix: str) -> Iterator[Fault]:
    known = {key.removeprefix(prefix).partition(".")[0] for key in _WATCHED if key.startswith(prefix)}
    spellings = {key.lower(): key for key in known}
    for key, value in values.items() if known and isinstance(values, Mapping) else ():
        if key in known:
            yield from _mistyped_keys(value, f"{prefix}{key}.")
        elif "." in key and key.partition(".")[0] in known:
            yield Fault((*place(prefix)[:-1], key), "the chart ignores a key with dots; nest its parts as maps")
        elif close := difflib.get_close_matches(key.lower().replace("_", ""), spellings, n=1, cutoff=0.88):
            yield Fault(place(prefix + key), f"the chart ignores this key; did you mean `{spellings[close[0]]}`?")
