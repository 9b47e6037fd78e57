"""Creates a scale set for the autoscaler, and the vault from which its instances read how to join."""

import base64
import gzip

import pulumi
from pulumi_azure_native import compute, keyvault

from slipway.components.machines.azure import join_token, profiles
from slipway.components.machines.azure.identity import ManagedIdentity, Role
from slipway.components.machines.azure.network import Subnet
from slipway.components.machines.azure.security import SecurityGroup
from slipway.components.machines.azure.site import AzureSite, digest, inputs_but
from slipway.host import shell
from slipway.settings.azure import VmOptions
from slipway.settings.azure import tags as azure_tags
from slipway.settings.pools import Pool

_SECRET = "join"
_SECRET_LIMIT = 25_000
_ANOTHER_POOL = (
    "A scale set is never rewritten, since that would undo what the autoscaler and Kubernetes have set on it. "
    "Put it back, add a pool of the new kind, and then remove this one, which drains its nodes."
)


class ScaleSet(pulumi.ComponentResource):
    """A VM scale set for an autoscaled pool, and the Key Vault that holds its join script.

    The set starts empty, and the autoscaler controls its capacity.

    Args:
        name: The Pulumi name of the component.
        site: The resource group and its settings.
        pool_name: The name of the pool, and of the scale set on Azure.
        pool: The pool's settings.
        subnet: The subnet of the instances.
        security_group: The security group of their network interfaces.
        script: The script that a new instance runs. It is stored only in the vault, so it may hold secrets and may
            change.
        token_writer: The identity that may write join tokens to `token_url`. With it, an instance reads the current
            token before it runs `script`, which is then user data with an empty token.
        opts: Pulumi's resource options.
    """

    name: pulumi.Output[str]
    token_url: pulumi.Output[str]
    """It resolves once `token_writer` has its role."""

    def __init__(
        self,
        name: str,
        *,
        site: AzureSite,
        pool_name: str,
        pool: Pool,
        subnet: Subnet,
        security_group: SecurityGroup,
        script: pulumi.Input[str],
        token_writer: ManagedIdentity | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:AzureScaleSet", name, None, opts)
        settings, options = site.settings, site.settings.vm(pool.cloud_options(VmOptions))
        size = pool.size or settings.size
        fixed = {f"azure.{key}": value for key, value in profiles.shape(options).items()} | {
            "azure.zone": options.zone,
            "azure.acceleratedNetworking": options.accelerated_networking,
            "size": size,
            "labels": ", ".join(f"{key}={value}" for key, value in sorted(pool.labels.items())) or None,
            "taints": ", ".join(pool.taints) or None,
        }
        named = {f"pools.{pool_name}.{key}": value for key, value in fixed.items()}
        guard = site.permanent(name, self, named, _ANOTHER_POOL)
        identity = ManagedIdentity(name, site=site, opts=pulumi.ResourceOptions(parent=self))
        secret, url = self._store_script(name, site, identity, script, guard, token_writer)

        def boot(known: list[str]) -> str:
            values = {"disks": profiles.mounting(options), "secret_url": known[0], "client_id": known[1]}
            return profiles.encoded(shell.compose("azure-boot", values))

        address = compute.VirtualMachineScaleSetIPConfigurationArgs(
            name="primary", primary=True, subnet=compute.ApiEntityReferenceArgs(id=subnet.id)
        )
        interface = compute.VirtualMachineScaleSetNetworkConfigurationArgs(
            name="primary",
            primary=True,
            ip_configurations=[address],
            network_security_group=compute.SubResourceArgs(id=security_group.id),
            enable_accelerated_networking=options.accelerated_networking,
        )
        scale_set = compute.VirtualMachineScaleSet(
            name,
            vm_scale_set_name=pool_name,
            resource_group_name=site.group_name,
            location=settings.location,
            zones=[options.zone] if options.zone else settings.zones or None,
            sku=compute.SkuArgs(name=size, tier="Standard", capacity=0),
            orchestration_mode="Uniform",
            # Spare instances would join, and then vanish.
            overprovision=False,
            single_placement_group=False,
            upgrade_policy=compute.UpgradePolicyArgs(mode=compute.UpgradeMode.MANUAL),
            identity=compute.VirtualMachineScaleSetIdentityArgs(
                type=compute.ResourceIdentityType.USER_ASSIGNED, user_assigned_identities=[identity.id]
            ),
            virtual_machine_profile=compute.VirtualMachineScaleSetVMProfileArgs(
                os_profile=compute.VirtualMachineScaleSetOSProfileArgs(
                    computer_name_prefix=f"{pool_name}-",
                    admin_username=site.user,
                    linux_configuration=profiles.linux(site),
                    custom_data=pulumi.Output.all(url, identity.client_id).apply(boot),
                ),
                storage_profile=profiles.instance_storage(options),
                network_profile=compute.VirtualMachineScaleSetNetworkProfileArgs(
                    network_interface_configurations=[interface]
                ),
                diagnostics_profile=profiles.console(),
            ),
            tags=settings.tags | azure_tags.node_template(pool_name, pool),
            opts=site.options(
                self,
                ignore=inputs_but(compute.VirtualMachineScaleSetArgs, "vm_scale_set_name"),
                depends_on=[secret, *identity.grants],
            ),
        )
        self.name = scale_set.name
        self.register_outputs({})

    def _store_script(
        self,
        name: str,
        site: AzureSite,
        identity: ManagedIdentity,
        script: pulumi.Input[str],
        guard: pulumi.Resource,
        token_writer: ManagedIdentity | None,
    ) -> tuple[pulumi.Resource, pulumi.Output[str]]:
        vault = keyvault.Vault(
            name,
            # A deleted vault keeps its name for a week, and no identity ever gets the id of an earlier one.
            vault_name=identity.principal_id.apply(lambda principal: f"slipway-{digest(principal, 16)}"),
            resource_group_name=site.group_name,
            location=site.settings.location,
            properties=keyvault.VaultPropertiesArgs(
                tenant_id=site.tenant_id,
                sku=keyvault.SkuArgs(family="A", name=keyvault.SkuName.STANDARD),
                enable_rbac_authorization=True,
                soft_delete_retention_in_days=7,
            ),
            tags=site.settings.tags,
            opts=site.options(self),
        )
        identity.grant("vault", Role.SECRETS_USER, vault.id)
        self.token_url = join_token.url(vault.name)
        if token_writer:
            script = join_token.with_token_read(script, self.token_url, identity)
            token_writer.grant(f"{name}-vault", Role.SECRETS_OFFICER, vault.id)
            granted = pulumi.Output.all(self.token_url, token_writer.grants[-1].urn)
            self.token_url = granted.apply(lambda known: str(known[0]))
        secret = keyvault.Secret(
            name,
            secret_name=_SECRET,
            vault_name=vault.name,
            resource_group_name=site.group_name,
            properties=keyvault.SecretPropertiesArgs(
                value=pulumi.Output.secret(pulumi.Output.from_input(script).apply(_packed))
            ),
            # Deleting it alone would need a role inside the vault, which whoever runs Pulumi is not given.
            opts=pulumi.ResourceOptions(
                parent=self, depends_on=[guard], deleted_with=vault, additional_secret_outputs=["properties"]
            ),
        )
        return secret, pulumi.Output.format("https://{}.vault.azure.net/secrets/{}", vault.name, _SECRET)


def _packed(script: str) -> str:
    """Compresses a script and encodes it in URL-safe base64, which JSON never escapes."""
    packed = base64.urlsafe_b64encode(gzip.compress(script.encode(), mtime=0)).decode()
    if len(packed) > _SECRET_LIMIT:
        raise pulumi.RunError(
            f"What an autoscaled node needs to join takes {len(packed)} bytes, and Key Vault holds {_SECRET_LIMIT}.\n"
            "Shorten the cluster's settings for hosts, such as certificates in `mirrors`, or put them in the image."
        )
    return packed
