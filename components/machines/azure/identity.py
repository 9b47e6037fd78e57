"""Creates a user-assigned identity, and grants it roles."""

import enum
from collections.abc import Sequence

import pulumi
from pulumi_azure_native import authorization, managedidentity

from slipway.components.machines.azure.network import AzureNetwork
from slipway.components.machines.azure.site import AzureSite


class Role(enum.StrEnum):
    """Built-in roles, whose ids are the same in every tenant."""

    BLOB_READER = "2a2b9908-6ea1-4ae2-8e65-a410df84e7d1"
    IDENTITY_OPERATOR = "f1a07417-d97a-45cb-824c-7a7467783830"
    NETWORK_CONTRIBUTOR = "4d97b98b-1d4f-4787-a291-c67834d212e7"
    READER = "acdd72a7-3385-48ef-bd42-f606fba81ae7"
    SECRETS_OFFICER = "b86a8fe4-44ce-4948-aee5-eccb2c155cd7"
    SECRETS_USER = "4633458b-17de-408a-b874-0445c86b69e6"
    STORAGE_ACCOUNT_CONTRIBUTOR = "17d1049b-9a84-46fb-8f53-869881c3d3ab"


_COMPUTE_ACTIONS = [
    f"Microsoft.Compute/{action}"
    for action in (
        "*/read",
        "disks/write",
        "disks/delete",
        "virtualMachines/write",
        "virtualMachines/attachDetachDataDisks/action",
        "virtualMachineScaleSets/write",
        "virtualMachineScaleSets/delete/action",
        "virtualMachineScaleSets/manualUpgrade/action",
        "virtualMachineScaleSets/virtualMachines/write",
        "virtualMachineScaleSets/virtualMachines/attachDetachDataDisks/action",
    )
]
"""What the controllers do to machines. The built-in role for that also runs commands on VMs, and deletes them."""


class ManagedIdentity(pulumi.ComponentResource):
    """A user-assigned managed identity on Azure, and its role assignments.

    Call `grant` before you give the identity to a VM: the VM waits only for the roles that were granted by then.

    Args:
        name: The name of the component, and of the identity on Azure.
        site: The resource group and its settings.
        opts: Pulumi's resource options.
    """

    id: pulumi.Output[str]
    client_id: pulumi.Output[str]
    principal_id: pulumi.Output[str]
    grants: list[pulumi.Resource]

    def __init__(self, name: str, *, site: AzureSite, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("slipway:index:AzureIdentity", name, None, opts)
        self._site, self.name, self.grants = site, name, []
        identity = managedidentity.UserAssignedIdentity(
            name,
            resource_name_=name,
            resource_group_name=site.group_name,
            location=site.settings.location,
            tags=site.settings.tags,
            opts=site.options(self),
        )
        self.id, self.client_id, self.principal_id = identity.id, identity.client_id, identity.principal_id
        self.register_outputs({})

    def grant(self, label: str, role: Role, scope: pulumi.Input[str]) -> None:
        self._assign(label, role.value, scope)

    def grant_actions(self, label: str, actions: Sequence[str], scope: pulumi.Input[str]) -> None:
        """Defines a role with just these actions, and grants it."""
        definition = authorization.RoleDefinition(
            f"{self.name}-{label}",
            # The name must be unique in the tenant.
            role_name=pulumi.Output.concat(f"Slipway {self.name} {label} ", self._site.suffix),
            scope=scope,
            assignable_scopes=[scope],
            permissions=[authorization.PermissionArgs(actions=list(actions))],
            opts=pulumi.ResourceOptions(parent=self),
        )
        self._assign(label, definition.name, scope)

    def _assign(self, label: str, role_id: pulumi.Input[str], scope: pulumi.Input[str]) -> None:
        assignment = authorization.RoleAssignment(
            f"{self.name}-{label}",
            principal_id=self.principal_id,
            # With its type given, Azure does not look for a principal that the directory may not show yet.
            principal_type="ServicePrincipal",
            role_definition_id=pulumi.Output.format(
                "/subscriptions/{}/providers/Microsoft.Authorization/roleDefinitions/{}",
                self._site.subscription_id,
                role_id,
            ),
            scope=scope,
            # Its scope may lie outside the group, so it is deleted by itself.
            opts=pulumi.ResourceOptions(parent=self),
        )
        self.grants.append(assignment)

    def control(self, network: AzureNetwork, *, file_shares: bool = True) -> None:
        """Grants the roles that Kubernetes needs to manage disks, scale sets, load balancers, routes and
        file shares.
        """
        group = self._site.group_id
        self.grant_actions(
            "compute", [*_COMPUTE_ACTIONS, "Microsoft.Resources/subscriptions/resourceGroups/read"], group
        )
        self.grant("network", Role.NETWORK_CONTRIBUTOR, group)
        if file_shares:
            self.grant("storage", Role.STORAGE_ACCOUNT_CONTRIBUTOR, group)
        # Whoever rewrites a machine, as to attach a disk, must be allowed to assign its identity.
        self.grant("identities", Role.IDENTITY_OPERATOR, group)
        for label, scope in network.foreign.items():
            self.grant(f"network-{label}", Role.NETWORK_CONTRIBUTOR, scope)
        if network.foreign_network:
            # A backend pool that lists addresses names their virtual network.
            actions = [f"Microsoft.Network/virtualNetworks/{each}" for each in ("read", "joinLoadBalancer/action")]
            self.grant_actions("balancers", actions, network.foreign_network)
