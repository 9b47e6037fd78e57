"""The type tokens, inputs and outputs of the resources that call Equinix Metal's API."""

from pydantic import SecretStr

from slipway.contract.base import ApiSpec, PropertyModel

PROJECT_BGP = "slipway:metal:ProjectBgp"
DEVICE_SESSION = "slipway:metal:DeviceSession"
AUTOSCALED_DEVICES = "slipway:metal:AutoscaledDevices"
CONTROLLER_ADDRESSES = "slipway:metal:ControllerAddresses"


class InProject(PropertyModel):
    """The inputs of a resource in a Metal project. A new token causes no diff, and a delete uses the newest."""

    auth_token: SecretStr
    project_id: str


class BgpSpec(InProject):
    asn: int
    password: SecretStr | None = None


class SessionSpec(InProject):
    device_id: str


class SessionState(PropertyModel):
    session_id: str | None = None
    """Set if the device had no session before."""


class DevicesSpec(InProject):
    pool: str
    cluster: str


class DevicesState(PropertyModel):
    cluster_name: str
    """What the autoscaler tags this pool's devices with. Its random end keeps other stacks' devices apart."""


class AddressesSpec(InProject, ApiSpec):
    pass


class AddressesState(PropertyModel):
    cluster_tag: str
