"""Creates a user-assigned identity, and grants it roles."""

import enum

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
    VM_CONTRIBUTOR = "9980e02c-c2be-4d73-94e8-173b1dc7cf3c"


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
        assignment = authorization.RoleAssignment(
            f"{self.name}-{label}",
            principal_id=self.principal_id,
            # With its type given, Azure does not look for a principal that the directory may not show yet.
            principal_type="ServicePrincipal",
            role_definition_id=pulumi.Output.format(
                "/subscriptions/{}/providers/Microsoft.Authorization/roleDefinitions/{}",
                self._site.subscription_id,
                role.value,
            ),
            scope=scope,
            # Its scope may lie outside the group, so it is deleted by itself.
            opts=pulumi.ResourceOptions(parent=self),
        )
        self.grants.append(assignment)

    def control(self, network: AzureNetwork) -> None:
        """Grants the roles that Kubernetes needs to manage disks, scale sets, load balancers, routes and
        file shares.
        """
        group = self._site.group_id
        self.grant("machines", Role.VM_CONTRIBUTOR, group)
        self.grant("network", Role.NETWORK_CONTRIBUTOR, group)
        self.grant("storage", Role.STORAGE_ACCOUNT_CONTRIBUTOR, group)
        # Whoever rewrites a machine, as to attach a disk, must be allowed to assign its identity.
        self.grant("identities", Role.IDENTITY_OPERATOR, group)
        for label, scope in network.foreign.items():
            self.grant(f"network-{label}", Role.NETWORK_CONTRIBUTOR, scope)
