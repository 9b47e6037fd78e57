"""Creates a Key Vault with one secret, with a newer API version than the SDK's classes have.

Azure retires every earlier version on 27 February 2027. The plugin knows each version by a type of its own.
"""

import importlib.metadata
from typing import Any

import pulumi
from pulumi_azure_native import keyvault

from slipway.components.machines.azure.site import AzureSite

_MODULE = "azure-native:keyvault/v20260201"


def _declare(kind: str, name: str, inputs: dict[str, Any], opts: pulumi.ResourceOptions) -> pulumi.CustomResource:
    own = pulumi.ResourceOptions(
        # The SDK's version selects the provider that its own classes use.
        version=importlib.metadata.version("pulumi-azure-native"),
        # A vault cannot be replaced, because a deleted one keeps its name.
        aliases=[pulumi.Alias(type_=f"azure-native:keyvault:{kind}")],
    )
    return pulumi.CustomResource(f"{_MODULE}:{kind}", name, inputs, pulumi.ResourceOptions.merge(opts, own))


def url(vault_name: pulumi.Input[str], secret_name: str) -> pulumi.Output[str]:
    return pulumi.Output.format("https://{}.vault.azure.net/secrets/{}", vault_name, secret_name)


def declare(
    name: str,
    *,
    site: AzureSite,
    vault_name: pulumi.Input[str],
    secret_name: str,
    value: pulumi.Input[str],
    parent: pulumi.Resource,
    after: pulumi.Resource,
) -> tuple[pulumi.CustomResource, pulumi.CustomResource]:
    """Returns a vault in which access is granted by roles, and its secret."""
    place = {"vaultName": vault_name, "resourceGroupName": site.group_name}

    def vault(*first: pulumi.Resource) -> pulumi.CustomResource:
        properties = keyvault.VaultPropertiesArgs(
            tenant_id=site.tenant_id,
            sku=keyvault.SkuArgs(family="A", name=keyvault.SkuName.STANDARD),
            enable_rbac_authorization=True,
            soft_delete_retention_in_days=7,
        )
        inputs = {**place, "location": site.settings.location, "properties": properties, "tags": site.settings.tags}
        return _declare("Vault", name, inputs, site.options(parent, depends_on=list(first)))

    def secret(*first: pulumi.Resource) -> pulumi.CustomResource:
        inputs = {**place, "secretName": secret_name, "properties": {"value": pulumi.Output.secret(value)}}
        # It ends with its vault. Deleting it alone would need a role inside the vault.
        options = pulumi.ResourceOptions(
            parent=parent, depends_on=[after, *first], retain_on_delete=True, additional_secret_outputs=["properties"]
        )
        return _declare("Secret", name, inputs, options)

    # Release 0.1.0 stored the secret as `deleted_with` its vault. Older engines corrupt the state when the target of
    # that option changes its type, so the secret must lose the option first.
    if name in site.history.earlier_vaults:
        return vault(stored := secret()), stored
    return (made := vault()), secret(made)
