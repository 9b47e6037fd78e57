"""The bodies that the fake takes. Unlike Hetzner, it refuses a field that it does not know."""

from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, IPvAnyNetwork, model_validator

from slipway.lab.fakes.hetzner import labels

USER_DATA_BYTES = 32 * 1024


def _fits(text: str) -> str:
    if len(text.encode()) > USER_DATA_BYTES:
        raise ValueError(f"Length must be between 0 and {USER_DATA_BYTES}.")
    return text


def _selects(text: str) -> str:
    labels.selector(text)
    return text


Id = Annotated[int, Field(strict=True)]
IdOrName = int | str
Port = Annotated[int, Field(ge=1, le=65535)]
Labels = dict[Annotated[str, Field(pattern=f"^{labels.KEY}$")], Annotated[str, Field(pattern=f"^{labels.VALUE}$")]]
Algorithms = Literal["round_robin", "least_connections"]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given

    def record(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class New(Body):
    name: str = Field(min_length=1, max_length=128)
    labels: Labels = {}


class Edit(Body):
    name: str | None = None
    labels: Labels | None = None


class AddressEdit(Edit):
    auto_delete: bool | None = None


class Protection(Body):
    delete: bool | None = None


class ServerProtection(Protection):
    rebuild: bool | None = None


class NewKey(New):
    public_key: str


class NewGroup(New):
    type: Literal["spread"]


class NewAddress(New):
    type: Literal["ipv4", "ipv6"]
    location: IdOrName
    assignee_type: Literal["server"] = "server"
    auto_delete: bool = False


class NewVolume(New):
    size: int = Field(ge=10, le=10240)
    location: IdOrName | None = None
    server: Id | None = None
    automount: bool = False
    format: str | None = None


class VolumeAttachment(Body):
    server: Id
    automount: bool = False


class PublicNet(Body):
    enable_ipv4: bool = True
    enable_ipv6: bool = True
    ipv4: Id | None = None
    ipv6: Id | None = None


class ServerFirewall(Body):
    firewall: Id


class NewServer(New):
    name: str = Field(max_length=63, pattern=r"^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$")
    server_type: IdOrName
    image: IdOrName
    location: IdOrName = "fsn1"
    user_data: Annotated[str, AfterValidator(_fits)] = ""
    ssh_keys: list[IdOrName] = []
    networks: list[Id] = []
    firewalls: list[ServerFirewall] = Field([], max_length=5)
    placement_group: Id | None = None
    public_net: PublicNet = PublicNet()
    start_after_create: bool = True


class TypeChange(Body):
    server_type: IdOrName
    upgrade_disk: bool


class Detachment(Body):
    network: Id


class Attachment(Detachment):
    ip: IPv4Address | None = None
    ip_range: IPv4Network | None = None


class ServerAttachment(Attachment):
    alias_ips: list[IPv4Address] = Field([], max_length=0)


class Range(Body):
    ip_range: IPv4Network


class Subnet(Range):
    type: Literal["cloud", "server"]
    network_zone: str


class Route(Body):
    destination: IPv4Network
    gateway: IPv4Address


class NewNetwork(New, Range):
    subnets: list[Subnet] = []
    routes: list[Route] = []
    expose_routes_to_vswitch: bool = False


class Reference(Body):
    id: Id


class Selector(Body):
    selector: Annotated[str, AfterValidator(_selects)]


class Servers(Body):
    """One server, or all that have some labels."""

    type: Literal["server", "label_selector"]
    server: Reference | None = None
    label_selector: Selector | None = None

    @model_validator(mode="after")
    def _names_them(self) -> "Servers":
        if getattr(self, self.type) is None:
            raise ValueError(f"{self.type} is required")
        return self


class Rule(Body):
    direction: Literal["in", "out"]
    protocol: Literal["tcp", "udp", "icmp", "esp", "gre"]
    port: str | None = Field(None, pattern=r"^(any|\d+(-\d+)?)$")
    source_ips: list[IPvAnyNetwork] = Field([], max_length=100)
    destination_ips: list[IPvAnyNetwork] = Field([], max_length=100)
    description: str | None = Field(None, max_length=255)

    @model_validator(mode="after")
    def _is_whole(self) -> "Rule":
        if (self.port is None) == (self.protocol in {"tcp", "udp"}):
            raise ValueError("tcp and udp need a port, and other protocols take none")
        if not (self.source_ips if self.direction == "in" else self.destination_ips):
            raise ValueError("an inbound rule needs source_ips, and an outbound rule destination_ips")
        return self


class Rules(Body):
    rules: list[Rule] = Field([], max_length=50)


class Application(Body):
    apply_to: list[Servers] = []


class Removal(Body):
    remove_from: list[Servers]


class NewFirewall(New, Rules, Application):
    pass


class HttpCheck(Body):
    domain: str = ""
    path: str = "/"
    response: str = ""
    status_codes: list[str] = ["2??", "3??"]
    tls: bool = False


class HealthCheck(Body):
    protocol: Literal["tcp", "http"] = "tcp"
    port: Port | None = None
    interval: int = Field(15, ge=3, le=60)
    timeout: int = Field(10, ge=1, le=60)
    retries: int = Field(3, ge=0, le=5)
    http: HttpCheck | None = None


class Listener(Body):
    listen_port: Port


class Service(Listener):
    """The fake forwards only plain TCP."""

    protocol: Literal["tcp"] = "tcp"
    destination_port: Port
    proxyprotocol: Literal[False] = False
    health_check: HealthCheck = HealthCheck()


class Target(Servers):
    use_private_ip: bool = False


class Algorithm(Body):
    type: Algorithms


class BalancerType(Body):
    load_balancer_type: IdOrName


class NewBalancer(New, BalancerType):
    location: IdOrName | None = None
    network_zone: str | None = None
    algorithm: Algorithm = Algorithm(type="round_robin")
    network: Id | None = None
    public_interface: bool = True
    services: list[Service] = []
    targets: list[Target] = []
