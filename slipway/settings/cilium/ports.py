"""The ports on which Cilium's agents reach each other, as its chart's values decide them."""

from collections.abc import Iterator

from slipway.maps import lookup
from slipway.settings.cilium import Cilium
from slipway.settings.cilium import values as cilium_values
from slipway.settings.cluster.firewall import CILIUM_HEALTH, HUBBLE
from slipway.settings.helm import values as helm_values


def needed(cilium: Cilium) -> Iterator[str]:
    """Yields each as `cluster.firewall.ports` takes it."""
    values = helm_values.user_values(cilium, cilium_values.variables(cilium))
    # Before 1.15, the value `tunnel` could stand for both.
    is_native = values.get("routingMode") == "native" or values.get("tunnel") == "disabled"
    is_geneve = (values.get("tunnelProtocol") or values.get("tunnel")) == "geneve"
    # These two use the tunnel even with native routing.
    has_gateway = cilium_values.is_on(values, "egressGateway.enabled")
    if not is_native or has_gateway or lookup(values, "loadBalancer.dsrDispatch") == "geneve":
        yield f"{values.get('tunnelPort') or (6081 if is_geneve else 8472)}/udp"

    encryption = cilium.encryption.type if cilium.encryption else None
    if encryption is None and cilium_values.is_on(values, "encryption.enabled"):
        encryption = lookup(values, "encryption.type") or "ipsec"
    if encryption in ("ipsec", "wireguard"):
        yield "esp" if encryption == "ipsec" else "51871/udp"
    if cilium.etcd:
        yield from ("12379/tcp", "12380/tcp")
    if cilium_values.is_on(values, "authentication.mutual.spire.enabled"):
        yield f"{lookup(values, 'authentication.mutual.port') or 4250}/tcp"

    hubble = str(lookup(values, "hubble.listenAddress") or "").rpartition(":")[2]
    for port, usual in ((str(values.get("clusterHealthPort")), CILIUM_HEALTH), (hubble, HUBBLE)):
        if port.isdecimal() and int(port) not in (0, usual):
            yield f"{port}/tcp"
