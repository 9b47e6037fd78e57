"""The type tokens, inputs and outputs of Slipway's own resources for Azure."""

from pydantic import Field

from slipway.contract.base import ApiSpec, PropertyModel
from slipway.contract.kubeadm import Login

FILE_SHARES_GUARD = "slipway:azure:FileSharesGuard"
INSTANCE_KEYS = "slipway:azure:InstanceKeys"
PROVIDER_REGISTRATION = "slipway:azure:ProviderRegistration"
VM_SETUP = "slipway:azure:VmSetup"
VOLUME_GUARD = "slipway:azure:VolumeGuard"

PLUGIN = "azure-native"
FILE_DRIVER = "file.csi.azure.com"
SHARE_KEYS_NAMESPACE = "azure-file"
"""Where the StorageClass `azure-file` keeps the keys of storage accounts."""


class Account(PropertyModel):
    provider_config: dict[str, str] = Field({}, repr=False)
    """The stack's `azure-native:` settings, with which that plugin logs in."""


class VolumeGuardSpec(Account):
    group_id: str
    delete_volumes: bool = False
    is_late: bool = False
    """Whether a destroy reaches it only after the other resources have left the state."""


class RegistrationSpec(Account):
    namespace: str


class VmSetupSpec(PropertyModel):
    name: str
    login: Login
    machine_id: str
    keys: list[str]
    """The public keys that may log in as the login's user."""
    mounts: list[str] = []
    metadata_service: list[str] = []
    """Each `host:port` that pods must not reach."""


class VmSetupState(PropertyModel):
    host_keys: dict[str, str] = {}


class InstanceKeysSpec(ApiSpec):
    login: Login
    """The login to any instance, apart from its address."""
    keys: list[str]


class FileSharesSpec(ApiSpec):
    enabled: bool = False
    namespaces: list[str] = []
    """The namespaces whose Secrets the driver may read."""
