"""The traffic that a node must accept from other nodes."""

from dataclasses import dataclass

from slipway.settings.cluster import Cluster, firewall

KUBELET = 10250
RIP_GROUP, VRRP_GROUP = "224.0.0.9", "224.0.0.18"


@dataclass(frozen=True)
class Port:
    """A port or an IP protocol that a node must accept."""

    protocol: str
    """`tcp`, `udp`, `vrrp`, `ipip` or `esp`. Only the first two have a `number`."""
    number: int = 0
    purpose: str = ""
    group: str = ""
    """The multicast address that it is sent to, if any."""
    from_control_planes: bool = False
    """Whether only control planes send to it."""
    public: bool = False
    """Whether clients outside the cluster connect to it too."""
    optional: bool = False
    """The cluster works without it."""

    def __str__(self) -> str:
        name = f"{self.protocol.upper()} {self.number}" if self.number else self.protocol.upper()
        name = f"multicast {name} to {self.group}" if self.group else name
        return f"{name} ({self.purpose})" if self.purpose else name


def accepted_by(role: str, settings: Cluster) -> list[Port]:
    ports = [Port("tcp", KUBELET, "the kubelet")]
    if role == "control-plane":
        ports.append(Port("tcp", settings.api_port, "the API", public=True))
        ports += [Port("tcp", number, "etcd", from_control_planes=True) for number in (2379, 2380)]
        if settings.virtual_ip:
            ports.append(Port("vrrp", 0, "cluster.virtualIp", VRRP_GROUP, from_control_planes=True))
    if settings.network == "routed":
        ports.append(Port("udp", 520, "the routed network", RIP_GROUP))
    if settings.network == "cilium":
        ports += [
            Port("tcp", firewall.CILIUM_HEALTH, "Cilium's health checks", optional=True),
            Port("tcp", firewall.HUBBLE, "Hubble", optional=True),
        ]
    for text in settings.firewall.ports:
        number, _, protocol = text.rpartition("/")
        ports.append(Port(protocol, int(number or 0)))
    return ports
