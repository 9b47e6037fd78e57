"""The `hetzner` section: servers, their private network and their load balancers on Hetzner Cloud."""

import re
from ipaddress import IPv4Network
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr

from slipway.settings.core.base import Model
from slipway.settings.core.cloud_scalars import Source, merged
from slipway.settings.core.scalars import Cidr, Endpoint, Listed, Secret, Word, spelled
from slipway.settings.load_balancer import Image

UBUNTU = "ubuntu-24.04"
MTU = 1450
"""That of the private network, as in the cloud's row of `features`. A server's public interface has 1500."""
METADATA_SERVICE = ("169.254.169.254:80",)
"""It gives a server's user data to whoever asks from that server."""
NETWORK_ZONES = {
    **dict.fromkeys(("fsn1", "nbg1", "hel1"), "eu-central"),
    "ash": "us-east",
    "hil": "us-west",
    "sin": "ap-southeast",
}
API_BALANCER_TYPE = "lb11"
BALANCER_TARGETS = {"lb11": 25, "lb21": 75, "lb31": 150}


def _token(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not re.fullmatch(r"[A-Za-z0-9]{64}", text):
        raise ValueError("must be the 64 letters and digits that Hetzner's console shows once, when it makes a token")
    return SecretStr(text)


def _location(value: str) -> str:
    name, dash, _ = value.lower().partition("-dc")
    if not re.fullmatch(r"[a-z]{3}\d?", name):
        raise ValueError(f"{value!r} is not a location's code; use one of {', '.join(NETWORK_ZONES)}")
    if dash:
        raise ValueError(f"{value} is a data centre, and Hetzner places servers only by location; use {name}")
    return name


def server_type(value: str) -> str:
    if not re.fullmatch(r"[a-z]+\d+[a-z0-9-]*", value.lower()):
        raise ValueError(f"{value!r} is not the name of a server type; `hcloud server-type list` prints them")
    return value.lower()


def _image(value: str) -> str:
    if not re.fullmatch(r"[1-9]\d*|(alma|centos|debian|rocky|ubuntu)-[a-z0-9.-]{0,40}\d", value.lower()):
        raise ValueError(
            f"Slipway cannot prepare {value!r}; name Debian, Ubuntu or the RHEL family, as in {UBUNTU}, "
            "or give the id of a snapshot of one"
        )
    return value.lower()


def _group(value: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", value):
        raise ValueError("use up to 40 lower-case letters, digits or `-`, with a letter or digit at each end")
    return value


def _ports(value: str) -> str:
    match = re.fullmatch(r"([1-9]\d*)(?:-([1-9]\d*))?(?:/(tcp|udp))?", value.lower().replace(" ", ""))
    if not (match and int(match[1]) <= int(match[2] or match[1]) <= 65535):
        raise ValueError(f"{value!r} is not a port or a range of ports, such as 443 or 30000-32767/udp")
    return match[0]


def _folder(value: str) -> str:
    if not re.fullmatch(r"[a-z0-9][\w.-]*(:\d+)?(/[a-z0-9][\w.-]*)*", folder := value.rstrip("/")):
        raise ValueError(f"{value!r} is not a registry with an optional folder, such as registry.k8s.io/sig-storage")
    return folder


def _distinct(locations: list[str]) -> list[str]:
    return list(dict.fromkeys(locations))


Locations = Annotated[
    list[Annotated[Word, AfterValidator(_location)]], Listed, Field(min_length=1), AfterValidator(_distinct)
]
ServerType = Annotated[Word, AfterValidator(server_type)]
ServerImage = Annotated[Word, AfterValidator(_image)]
Sources = Annotated[list[Source], Listed, Field(min_length=1, max_length=100), AfterValidator(merged)]


class ServerOptions(Model):
    image: ServerImage | None = Field(None, description="Overrides `hetzner.image`.")
    location: Locations | None = Field(None, description="Overrides `hetzner.location`, within its network zone.")
    reserved_address: bool = Field(
        False, description="Gives each server a public address that its successors keep. Changing it replaces them."
    )
    placement_group: Annotated[Word, AfterValidator(_group)] | None = Field(
        None, description="Up to ten servers that never share a host; by default chosen by the node's name."
    )


class HetznerBastion(Model):
    size: ServerType | None = Field(
        None, description="By default the first control plane's when it is made. Changing it replaces the bastion."
    )
    image: ServerImage | None = Field(
        None, description=f"It must have iptables; by default {UBUNTU}. Changing it replaces the bastion."
    )
    external_address: Endpoint | None = Field(
        None, description="Where this computer reaches its SSH, with an optional port, if not at its public address."
    )


class HetznerImages(Model):
    cloud_controller: Image = Field(
        "docker.io/hetznercloud/hcloud-cloud-controller-manager:v1.35.0", description="The cloud controller manager."
    )
    csi_driver: Image = Field("docker.io/hetznercloud/hcloud-csi-driver:v2.22.1", description="The CSI driver.")
    csi_sidecars: Annotated[Word, AfterValidator(_folder)] = Field(
        "registry.k8s.io/sig-storage", description="The registry and folder of the CSI driver's sidecars."
    )


class Hetzner(Model):
    """The `hetzner` section. docs/reference/settings.md lists its fields."""

    token: Annotated[Secret, AfterValidator(_token)] = Field(
        description="A project's API token that may read and write.", examples=["0" * 64]
    )
    location: Locations = Field(
        description="One location, or several that nodes rotate through. "
        "The first has the bastion and the load balancers, and is permanent once a node has joined.",
        examples=["fsn1"],
    )
    allowed_networks: Sources = Field(
        description="Who may reach SSH and the API. Pulumi must run from one of them.", examples=[["203.0.113.0/24"]]
    )
    size: ServerType | None = Field(None, description="The server type of nodes and pools without a `size`.")
    image: ServerImage = Field(
        UBUNTU, description="An image's name, or a snapshot's id. Changing it replaces the servers, one in each run."
    )
    public_addresses: bool = Field(
        True, description="With false, nodes reach the internet through the bastion. Changing it replaces the servers."
    )
    open_ports: dict[Annotated[Word, AfterValidator(_ports)], Sources] = Field(
        {},
        max_length=50,
        description="Who may reach which ports of the nodes' public addresses, as in `443: 0.0.0.0/0`. "
        "A key may be a range, and end in `/udp`.",
    )
    network_cidr: Cidr = Field(
        "10.0.0.0/16", description="The private network. Servers are in its first /24. Permanent."
    )
    network_zone: Word | None = Field(None, description="Only for a location that Slipway does not know. Permanent.")
    service_balancer_type: Annotated[Literal["lb11", "lb21", "lb31"], spelled(*BALANCER_TARGETS)] | None = Field(
        None, description="The type of Services' load balancers; by default the smallest that holds every worker."
    )
    bastion: HetznerBastion = Field(
        default_factory=HetznerBastion, description="The server through which you reach SSH and the API."
    )
    images: HetznerImages = Field(default_factory=HetznerImages, description="What the cluster runs for Hetzner.")

    @property
    def home(self) -> str:
        """The location of the bastion and the load balancers."""
        return self.location[0]

    @property
    def place(self) -> str:
        return ", ".join(self.location)

    @property
    def zone(self) -> str:
        return self.network_zone or NETWORK_ZONES[self.home]

    def location_list(self, options: ServerOptions) -> list[str]:
        return options.location or self.location

    @property
    def subnet(self) -> IPv4Network:
        return IPv4Network(f"{IPv4Network(self.network_cidr).network_address}/24")

    @property
    def gateway(self) -> str:
        return str(self.subnet[1])

    # Hetzner hands out the lowest free address, and a network has at most 100 members. So these two stay free.
    @property
    def bastion_address(self) -> str:
        return str(self.subnet[-3])

    @property
    def balancer_address(self) -> str:
        return str(self.subnet[-2])
