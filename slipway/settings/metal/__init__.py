"""The `metal` section: devices, reserved addresses and BGP on Equinix Metal."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, SecretStr

from slipway.settings.core.base import Model
from slipway.settings.core.scalars import Count, Listed, Secret, Word, spelled
from slipway.settings.core.short_forms import ShortForm
from slipway.settings.load_balancer import Image, ObjectName

PRIVATE_NETWORK = "10.0.0.0/8"
"""Metal takes devices' private addresses from anywhere in it."""
CLUSTER_TAG, POOL_TAG = "k8s-cluster-", "k8s-nodepool-"
"""The autoscaler takes a device that has both for its own."""
PROVIDER_PREFIX = "equinixmetal://"
FIXED_LABEL = "slipway/fixed"
METADATA_SERVICE = tuple(
    f"{host}:{port}"
    for host in ("metadata.platformequinix.com", "192.80.8.124", "169.254.169.254")
    for port in (80, 443)
)
"""It gives a device's user data, with the join token, to whoever asks from that device."""

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Facilities from before metros, whose codes do not start with their metro's.
_OLD_FACILITIES = {"ams1": "am", "dfw2": "da", "ewr1": "ny", "nrt1": "ty", "sjc1": "sv"}


def metro_of(facility: str) -> str | None:
    code = facility.lower()
    return _OLD_FACILITIES.get(code) or (code[:2] if re.fullmatch(r"[a-z]{2}\d+", code) else None)


def _metro(value: str) -> str:
    code = value.lower()
    if re.fullmatch(r"[a-z]{2}", code):
        return code
    if metro := metro_of(code):
        raise ValueError(f"{value} is a facility, and Metal places devices only by metro; use {metro}")
    raise ValueError(f"{value!r} is not a metro's code of two letters, such as dc")


def _uuid(value: str) -> str:
    if not re.fullmatch(_UUID, value.lower()):
        raise ValueError(f"{value!r} is not an id; copy the UUID from Metal's console, and not the name")
    return value.lower()


def _reservation(value: str) -> str:
    return value if value in ("next-available", "prefer") else _uuid(value)


def _slug(value: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", value.lower()):
        raise ValueError(f"{value!r} is not one of Metal's slugs, such as c3.medium.x86 or ubuntu_24_04")
    return value.lower()


def _system(value: str) -> str:
    if not value.startswith(("alma", "centos", "debian", "rhel", "rocky", "ubuntu")):
        raise ValueError(f"Slipway cannot prepare {value}; use Debian, Ubuntu or the RHEL family, as in ubuntu_24_04")
    return value


def _tag(value: str) -> str:
    if value.startswith((CLUSTER_TAG, POOL_TAG)):
        raise ValueError("the autoscaler deletes devices with such tags; choose another")
    return value


def _project_name(value: str) -> str:
    if not 0 < len(value) <= 80 or max(value) > "\uffff":
        raise ValueError("Metal takes 1 to 80 characters, without emoji")
    return value


def _token(value: SecretStr) -> SecretStr:
    # A pasted or piped token often ends in a line break, which no HTTP header can carry.
    text = value.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("must be an API key, which has no spaces")
    return SecretStr(text)


def _bgp_password(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not re.fullmatch(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])[a-zA-Z0-9]{10,20}", text):
        raise ValueError("Metal takes 10 to 20 letters and digits, with a small letter, a capital and a digit")
    return SecretStr(text)


def _quantity(value: int) -> int:
    if value not in [2**power for power in range(9)]:
        raise ValueError(f"Metal reserves 1, 2, 4 and so on up to 256 addresses, not {value}")
    return value


def _one_block(value: Any) -> Any:
    return value if isinstance(value, dict) else {"default": value}


Id = Annotated[Word, AfterValidator(_uuid)]
Plan = Annotated[Word, AfterValidator(_slug)]
System = Annotated[Word, AfterValidator(_slug), AfterValidator(_system)]
BillingCycle = Annotated[
    Literal["hourly", "daily", "monthly", "yearly"], spelled("hourly", "daily", "monthly", "yearly")
]
Tags = Annotated[list[Annotated[Word, AfterValidator(_tag)]], Listed]


class DeviceOptions(Model):
    operating_system: System | None = Field(None, description="Overrides `metal.operatingSystem`.")
    billing_cycle: BillingCycle | None = Field(None, description="Overrides `metal.billingCycle`.")
    tags: Tags = Field([], description="Tags beside `metal.tags`.")
    hardware_reservation_id: Annotated[Word, AfterValidator(_reservation)] | None = Field(
        None, description="A reservation's id, or `next-available`. An autoscaled pool may also `prefer` one."
    )


class CloudController(Model):
    image: Image = Field("quay.io/equinix-oss/cloud-provider-equinix-metal:v3.8.1", description="Its image.")


class Metal(Model):
    """The `metal` section. docs/reference/settings.md lists its fields."""

    auth_token: Annotated[Secret, AfterValidator(_token)] = Field(
        description="An API key that may write. A new project needs a user's key.", examples=["your-key"]
    )
    metro: Annotated[Word, AfterValidator(_metro)] = Field(
        description="Where devices and addresses are. Permanent.", examples=["dc"]
    )
    project_id: Id | None = Field(None, description="A project that exists; by default Slipway makes one. Permanent.")
    project_name: Annotated[Word, AfterValidator(_project_name)] | None = Field(
        None, description="A new project's name; by default the stack's."
    )
    organization_id: Id | None = Field(None, description="A new project's owner; by default the key's. Permanent.")
    bgp_password: Annotated[Secret, AfterValidator(_bgp_password)] | None = Field(
        None, description="The TCP-MD5 key of the project's BGP sessions. Permanent."
    )
    size: Plan = Field("c3.medium.x86", description="The plan of nodes and pools without a `size`.")
    operating_system: System = Field("ubuntu_24_04", description="Changing it replaces the devices.")
    billing_cycle: BillingCycle = Field("hourly", description="For devices that are made from now on.")
    tags: Tags = Field([], description="Tags of every fixed device.")
    reserved_ips: Annotated[
        dict[ObjectName, Annotated[Count, AfterValidator(_quantity)]], ShortForm(_one_block, item=True)
    ] = Field(
        {}, description="Public addresses to reserve for each `loadBalancer` pool. A lone number is for `default`."
    )
    reserve_endpoint: bool | None = Field(
        None,
        description="Reserves an address for the API, which control planes announce by BGP. "
        "By default if there are several and no `cluster.endpoint` or `localProxy`. Permanent.",
    )
    cloud_controller: CloudController = Field(default_factory=CloudController, description="Metal's cloud controller.")
    curl_image: Image = Field(
        "quay.io/curl/curl:8.17.0", description="Runs beside the autoscaler or the controller, to ready nodes for BGP."
    )

    def device(self, own: DeviceOptions) -> DeviceOptions:
        """A node's or a pool's options, filled in from this section."""
        filled = {
            "operating_system": own.operating_system or self.operating_system,
            "billing_cycle": own.billing_cycle or self.billing_cycle,
            "tags": sorted({*self.tags, *own.tags}),
        }
        return own.model_copy(update=filled)
