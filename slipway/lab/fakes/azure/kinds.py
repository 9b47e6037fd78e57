"""The resource types that the fake knows, and what the real plugin and Azure allow for each."""

import re
from dataclasses import dataclass

_GROUP = "/subscriptions/{subscriptionId}/resourceGroups/{resourceGroupName}"
_NETWORK, _COMPUTE = (f"{_GROUP}/providers/Microsoft.{name}" for name in ("Network", "Compute"))
_VAULT = _GROUP + "/providers/Microsoft.KeyVault/vaults/{vaultName}"
_ACCOUNT = _GROUP + "/providers/Microsoft.Storage/storageAccounts/{accountName}"
_AUTHORIZATION = "{scope}/providers/Microsoft.Authorization"
_PROFILE = "virtualMachineProfile"
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@dataclass(frozen=True)
class Kind:
    """The rules of one Azure resource type."""

    token: str
    path: str
    """The template of its id. A change to any property in it replaces the resource."""
    replaced_by: tuple[str, ...] = ()
    """The other properties for which the real plugin replaces it."""
    fixed: tuple[str, ...] = ()
    """The properties that the real plugin previews as an update and Azure then refuses, as it does the location."""
    lists: tuple[str, ...] = ()
    """Lists of children, each with an id of its own."""
    kept: tuple[str, ...] = ()
    """Those of them that survive an update which omits them."""
    names: str = r"[A-Za-z0-9]([\w.-]{0,78}\w)?"

    @property
    def name(self) -> str:
        return self.token.rpartition(":")[2]

    @property
    def path_keys(self) -> list[str]:
        return [key for key in re.findall(r"{(\w+)}", self.path) if key != "subscriptionId"]

    @property
    def is_top_level(self) -> bool:
        """It has a location, and is no part of another resource."""
        return self.path.startswith(_GROUP) and len(self.path_keys) <= 2


def _listing(token: str, path: str, children: str, replaced_by: tuple[str, ...] = ()) -> Kind:
    return Kind(token, path, replaced_by, lists=(children,), kept=(children,))


_ALL = (
    Kind("resources:ResourceGroup", _GROUP, ("location",), names=r"[\w.()-]{0,89}[\w()-]"),
    _listing("network:VirtualNetwork", _NETWORK + "/virtualNetworks/{virtualNetworkName}", "subnets", ("location",)),
    Kind("network:Subnet", _NETWORK + "/virtualNetworks/{virtualNetworkName}/subnets/{subnetName}"),
    _listing("network:RouteTable", _NETWORK + "/routeTables/{routeTableName}", "routes"),
    Kind("network:Route", _NETWORK + "/routeTables/{routeTableName}/routes/{routeName}"),
    _listing(
        "network:NetworkSecurityGroup", _NETWORK + "/networkSecurityGroups/{networkSecurityGroupName}", "securityRules"
    ),
    Kind(
        "network:SecurityRule",
        _NETWORK + "/networkSecurityGroups/{networkSecurityGroupName}/securityRules/{securityRuleName}",
    ),
    Kind("network:NatGateway", _NETWORK + "/natGateways/{natGatewayName}", fixed=("sku", "zones")),
    Kind(
        "network:PublicIPAddress",
        _NETWORK + "/publicIPAddresses/{publicIpAddressName}",
        ("location", "publicIPAddressVersion", "publicIPPrefix", "sku"),
        fixed=("zones",),
    ),
    Kind(
        "network:NetworkInterface", _NETWORK + "/networkInterfaces/{networkInterfaceName}", lists=("ipConfigurations",)
    ),
    Kind(
        "network:LoadBalancer",
        _NETWORK + "/loadBalancers/{loadBalancerName}",
        fixed=("sku",),
        lists=(
            *("frontendIPConfigurations", "backendAddressPools", "probes"),
            *("loadBalancingRules", "outboundRules", "inboundNatRules"),
        ),
        kept=("backendAddressPools", "inboundNatRules"),
    ),
    Kind(
        "network:LoadBalancerBackendAddressPool",
        _NETWORK + "/loadBalancers/{loadBalancerName}/backendAddressPools/{backendAddressPoolName}",
    ),
    Kind(
        "compute:AvailabilitySet",
        _COMPUTE + "/availabilitySets/{availabilitySetName}",
        fixed=("platformFaultDomainCount", "platformUpdateDomainCount"),
    ),
    Kind("compute:Disk", _COMPUTE + "/disks/{diskName}", fixed=("creationData", "zones")),
    Kind(
        "compute:VirtualMachine",
        _COMPUTE + "/virtualMachines/{vmName}",
        fixed=(
            *("availabilitySet", "zones", "plan", "priority", "securityProfile", "networkProfile.networkInterfaces"),
            *(f"osProfile.{key}" for key in ("adminUsername", "computerName", "customData", "linuxConfiguration.ssh")),
            *(f"storageProfile.osDisk.{key}" for key in ("name", "diskSizeGB", "managedDisk.storageAccountType")),
            "storageProfile.imageReference",
        ),
        names=r"[A-Za-z0-9]([\w.-]{0,62}\w)?",
    ),
    Kind(
        "compute:VirtualMachineScaleSet",
        _COMPUTE + "/virtualMachineScaleSets/{vmScaleSetName}",
        fixed=(
            *("zones", "orchestrationMode", "platformFaultDomainCount"),
            *(f"{_PROFILE}.priority", f"{_PROFILE}.osProfile.adminUsername"),
            *(f"{_PROFILE}.storageProfile.imageReference.{key}" for key in ("publisher", "offer")),
            f"{_PROFILE}.storageProfile.osDisk.managedDisk.storageAccountType",
        ),
        names=r"[A-Za-z0-9]([\w.-]{0,62}\w)?",
    ),
    Kind(
        "managedidentity:UserAssignedIdentity",
        _GROUP + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{resourceName}",
        names=r"[A-Za-z0-9][\w-]{2,127}",
    ),
    Kind("authorization:RoleDefinition", _AUTHORIZATION + "/roleDefinitions/{roleDefinitionId}", names=_UUID),
    Kind(
        "authorization:RoleAssignment",
        _AUTHORIZATION + "/roleAssignments/{roleAssignmentName}",
        ("principalId",),
        fixed=("roleDefinitionId",),
        names=_UUID,
    ),
    Kind("keyvault/v20260201:Vault", _VAULT, names=r"(?!.*--)[A-Za-z][A-Za-z0-9-]{1,22}[A-Za-z0-9]"),
    Kind("keyvault/v20260201:Secret", _VAULT + "/secrets/{secretName}", names=r"[A-Za-z0-9-]{1,127}"),
    Kind("storage:StorageAccount", _ACCOUNT, ("isHnsEnabled", "location"), ("kind",), names=r"[a-z0-9]{3,24}"),
    Kind(
        "storage:FileShare",
        _ACCOUNT + "/fileServices/default/shares/{shareName}",
        fixed=("enabledProtocols",),
        names=r"(?!.*--)[a-z0-9][a-z0-9-]{1,61}[a-z0-9]",
    ),
)
KINDS = {kind.name: kind for kind in _ALL}
CHILDREN = {
    "subnets": "Subnet",
    "routes": "Route",
    "securityRules": "SecurityRule",
    "backendAddressPools": "LoadBalancerBackendAddressPool",
}
"""The lists whose items are resource types as well. The kind of any other item is its list's name."""
