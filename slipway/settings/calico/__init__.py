"""The `calico` section: Calico as the pod network, installed through its operator or there already."""

import re
from ipaddress import ip_network
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from slipway.settings.core import ip_families
from slipway.settings.core.base import Model
from slipway.settings.core.ip_families import AnyCidr, AnyIp, is_ipv6
from slipway.settings.core.scalars import Count, DnsName, Listed, Sha256, Word, short_for, spelled
from slipway.settings.helm import Chart, ChartDefaults
from slipway.settings.load_balancer import ObjectName, release_of
from slipway.settings.nodes import Labels

Encapsulation = Annotated[
    Literal["VXLANCrossSubnet", "VXLAN", "IPIPCrossSubnet", "IPIP", "None"],
    spelled("VXLANCrossSubnet", "VXLAN", "IPIPCrossSubnet", "IPIP", "None"),
]
SourceAddress = Annotated[Literal["UseNodeIP", "None"], spelled("UseNodeIP", "None")]
ApiVersion = Literal["projectcalico.org/v3", "crd.projectcalico.org/v1"]


def _routes(text: str) -> str:
    """`::/0` covers reserved addresses, which no other network in the settings may."""
    return text if text == "::/0" else ip_families.network(text)


_Routes = Annotated[Word, AfterValidator(_routes)]


def _secret_key(key: str) -> str:
    if not re.fullmatch(r"[-._a-zA-Z0-9]{1,253}", key):
        raise ValueError(f"{key!r} is not a key of a Secret; use letters, digits, `-`, `_` or `.`")
    return key


class IpPool(Model):
    cidr: AnyCidr = Field(description="A part of the pod network.", examples=["10.244.0.0/17"])
    block_size: Annotated[Count, Field(ge=20, le=128)] = Field(
        26, description="The prefix length of the blocks that nodes take, for IPv6 by default 122. Permanent."
    )
    encapsulation: Encapsulation | None = Field(None, description="By default `calico.encapsulation`.")
    nat_outgoing: bool = Field(True, description="Traffic that leaves the pools gets the node's address.")
    node_selector: Labels = Field({}, description="Only nodes with these labels use it; by default all.")

    @model_validator(mode="before")
    @classmethod
    def _blocks_of_its_family(cls, data: Any) -> Any:
        unset = isinstance(data, dict) and data.get("blockSize") is None and data.get("block_size") is None
        return {**data, "blockSize": 122} if unset and is_ipv6(str(data.get("cidr"))) else data


class NodeAddress(Model):
    interface: Word | None = Field(None, description="The first address of an interface that matches this pattern.")
    skip_interface: Word | None = Field(None, description="The first address of an interface that does not.")
    can_reach: DnsName | None = Field(None, description="The address from which the node reaches this one.")
    cidrs: Annotated[list[AnyCidr], Listed] = Field([], description="The address in one of these networks.")
    first_found: bool = Field(False, description="The first address of the first likely interface.")


class SecretKey(Model):
    name: DnsName = Field(description="The Secret, in `calico-node`'s namespace.", examples=["bgp-passwords"])
    key: Annotated[Word, AfterValidator(_secret_key)] = Field("password", description="Its key.")


class PeerOptions(Model):
    source_address: SourceAddress = Field(
        "UseNodeIP", description="Sessions start from the node's address, or with `None` from the kernel's choice."
    )
    reachable_by: AnyIp | None = Field(None, description="The gateway to a `multihop` router. Nodes get the route.")
    password_secret: Annotated[SecretKey, short_for("name")] | None = Field(
        None, description="A Secret of your own that holds the password. Its name alone is enough."
    )
    filters: Annotated[list[DnsName], Listed] = Field([], description="BGPFilters of your own, applied first.")


class CalicoBgp(Model):
    node_to_node_mesh: bool | None = Field(
        None, description="Whether all nodes peer with each other. Unset, it is left alone; Calico starts with true."
    )
    per_node: bool | None = Field(
        None,
        description="A BGPPeer for each of `nodes` and each of its routers. "
        "By default, for peers with a `nodeSelector` on a cluster that Slipway builds.",
    )
    announce_pods: bool = Field(False, description="Lets the routers learn pod routes, which a filter else keeps back.")
    import_routes: Annotated[list[_Routes], Listed] = Field(
        [], description="Nodes accept the routers' routes inside these networks, besides those of `announcePods`."
    )
    peers: dict[Word, PeerOptions] = Field({}, description="Calico's own options for the `bgp.peers` of these names.")
    peer_names: dict[DnsName, DnsName] = Field(
        {}, description="Other names for BGPPeers, by the name that Slipway would give: `tor.worker-1: worker-1`."
    )
    adopt: bool = Field(
        False, description="For one run: takes the running BGPPeers of `peerNames` into the stack, as they are."
    )


class Crds(Chart):
    DEFAULTS = ChartDefaults(chart="crd.projectcalico.org.v1", release_name="calico-crds")


class Calico(Chart):
    DEFAULTS = ChartDefaults(
        chart="tigera-operator",
        repository="https://docs.tigera.io/calico/charts",
        version="v3.32.1",
        release_name="calico",
        namespace="tigera-operator",
    )

    attach: Annotated[Literal["operator", "manifest"], spelled("operator", "manifest")] | None = Field(
        None, description="Installs nothing, and uses the Calico that was installed in this way."
    )
    api_version: ApiVersion | None = Field(
        None, description="The API for Calico's objects: the second by default with `attach: manifest`."
    )
    crds: Crds | None = Field(
        None, description="The chart of CRDs that Calico needs from 3.32; by default the one beside its own chart."
    )
    encapsulation: Encapsulation = Field("VXLANCrossSubnet", description="How pod traffic crosses between nodes.")
    ip_pools: dict[ObjectName, Annotated[IpPool, short_for("cidr")]] = Field(
        {}, description="Pod address pools, by name; by default one that is the whole pod network."
    )
    mtu: Annotated[Count, Field(ge=576, le=65535)] | None = Field(
        None, description="The pods' MTU; by default Calico works it out."
    )
    node_address_autodetection: NodeAddress = Field(
        default_factory=NodeAddress,
        description="One way to find a node's address; by default its InternalIP in Kubernetes.",
    )
    bgp: CalicoBgp = Field(default_factory=CalicoBgp, description="How Calico speaks to `bgp.peers`.")
    bird_template: Word | None = Field(
        None,
        description="For the `loopback` mode, a file or URL with the stock `bird.cfg.template`; "
        "by default that of `version` in Calico's repository.",
    )
    bird_template_sha256: Sha256 | None = Field(
        None,
        description="The template's checksum. Needed for a URL, and for a `version` that Slipway does not know.",
    )

    @property
    def api(self) -> ApiVersion:
        """The API version of Calico's objects.

        Calico's manifests bring no API server, so only the CRDs behind it are there.
        """
        return self.api_version or ("crd.projectcalico.org/v1" if self.attach == "manifest" else "projectcalico.org/v3")

    @property
    def has_filters(self) -> bool:
        """Whether this Calico has BGPFilters. One whose version is not given counts as recent."""
        return (release_of(self.version) or (3, 26)) >= (3, 26)

    @property
    def filters_by_source(self) -> bool:
        """Whether its BGPFilters can tell a node's own routes from those that it learned."""
        return (release_of(self.version) or (3, 27)) >= (3, 27)

    @property
    def node_namespace(self) -> str:
        """Where `calico-node` runs."""
        if self.attach and self.namespace:
            return self.namespace
        return "kube-system" if self.attach == "manifest" else "calico-system"

    @property
    def crd_chart(self) -> Crds | None:
        """The separate chart of CRDs, or None. Up to 3.31 the operator's chart holds the CRDs itself."""
        source, own = self.source, self.crds or Crds()
        if self.crds is None and (release_of(source.version) or (0, 0)) < (3, 32):
            return None
        inherited: dict[str, Any] = {"namespace": self.release_namespace, "timeout": self.timeout}
        if not own.chart and not own.repository:
            registry = source.chart.rpartition("/")[0] if source.chart.startswith("oci://") else None
            inherited |= {"repository": source.repository or registry}
            inherited |= {"username": self.username, "password": self.password}
        if not own.source.local:
            inherited["version"] = source.version
        return own.model_copy(update={k: v for k, v in inherited.items() if k not in own.model_fields_set})

    def pools_for(self, pod_networks: list[str]) -> dict[str, IpPool]:
        """`ip_pools`, and the whole pod network of a family that they lack, under the operator's own name for it."""
        pools = dict(self.ip_pools)
        for network in map(ip_network, pod_networks):
            if not any(ip_network(pool.cidr).version == network.version for pool in self.ip_pools.values()):
                size = max(network.max_prefixlen - 6, network.prefixlen)
                pools[f"default-ipv{network.version}-ippool"] = IpPool(cidr=str(network), block_size=size)
        return pools

    def encapsulation_of(self, pool: IpPool) -> str:
        """A pool's encapsulation. IPv6 pools default to VXLAN, because Calico has no IP-in-IP for IPv6."""
        usual = self.encapsulation.replace("IPIP", "VXLAN") if is_ipv6(pool.cidr) else self.encapsulation
        return pool.encapsulation or usual

    @property
    def encapsulations(self) -> set[str]:
        own = {self.encapsulation_of(pool) for pool in self.ip_pools.values()}
        return own if not all(is_ipv6(pool.cidr) for pool in self.ip_pools.values()) else {*own, self.encapsulation}

    @property
    def routes_by_bgp(self) -> bool:
        """Whether pod routes reach other nodes by BGP. Only VXLAN works without it."""
        return any(not kind.startswith("VXLAN") for kind in self.encapsulations)
