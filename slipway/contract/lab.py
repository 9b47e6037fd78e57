"""The inputs and outputs of the lab's resources."""

from pydantic import SecretStr

from slipway.contract.base import PropertyModel
from slipway.settings.bgp import Peer
from slipway.settings.cluster import Registry
from slipway.settings.lab import LabMachine


class PartSpec(PropertyModel):
    lab: str = ""


class PartState(PropertyModel):
    drift: str | None = None


class NetworkSpec(PartSpec):
    cidr: str


class NetworkState(PartState):
    lab: str
    private_key: SecretStr


class MirrorSpec(PartSpec):
    version: str
    registries: dict[str, Registry] = {}
    images: list[str] = []
    images_digest: str | None = None
    """Changes with the content of `images`."""


class MachineSpec(PartSpec):
    name: str
    address: str | None = None
    reserved: list[str] = []
    names: dict[str, str] = {}
    dual_stack: bool = False
    ipv6_address: str | None = None
    options: LabMachine | None = None


class MachineState(PartState):
    machine_id: str
    address: str
    ssh_port: int
    host_key: str


class RouterSpec(PartSpec):
    peer: Peer
    internal: bool


class BalancerSpec(PartSpec):
    name: str
    targets: list[str]
    listen: str | None = None
    """An `address:port` inside the lab. Without it, the balancer listens on the real loopback."""


class BalancerState(PartState):
    endpoint: str
