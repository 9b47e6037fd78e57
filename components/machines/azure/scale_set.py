"""Creates a pool's scale sets for the autoscaler, and the vault from which their instances read how to join."""

import base64
import gzip
import shlex
from collections.abc import Sequence

import pulumi
from pulumi_azure_native import compute

from slipway.components.machines.azure import join_token, profiles, vault
from slipway.components.machines.azure.identity import ManagedIdentity, Role
from slipway.components.machines.azure.network import Subnet
from slipway.components.machines.azure.security import SecurityGroup
from slipway.components.machines.azure.site import AzureSite, digest, inputs_but
from slipway.host import shell
from slipway.settings.azure import VmOptions
from slipway.settings.azure import tags as azure_tags
from slipway.settings.azure.machines import ScaleSetPart
from slipway.settings.pools import Pool

_SECRET = "join"
_SECRET_LIMIT = 25_000
_ANOTHER_POOL = (
    "A scale set is never rewritten, since that would undo what the autoscaler and Kubernetes have set on it. "
    "Put it back, add a pool of the new kind, and then remove this one, which drains its nodes."
)


class ScaleSet(pulumi.ComponentResource):
    """The VM scale sets of an autoscaled pool, and the Key Vault that holds its join script.

    Each starts empty, and the autoscaler controls its capacity.

    Args:
        name: The Pulumi name of the component.
        site: The resource group and its settings.
        pool_name: The name of the pool.
        pool: The pool's settings.
        subnet: The subnet of the instances.
        security_group: The security group of their network interfaces.
        script: The script that a new instance runs. It is stored only in the vault, so it may hold secrets and may
            change.
        token_writer: The identity that may write join tokens to `token_url`. With it, an instance reads the current
            token before it runs `script`, which is then user data with an empty token.
        parts: The scale sets to create. The default is one in all zones, with the pool's name.
        opts: Pulumi's resource options.
    """

    names: list[pulumi.Output[str]]
    """Those of the scale sets on Azure, in the order of `parts`."""
    name: pulumi.Output[str]
    """The first of `names`."""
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
        parts: Sequence[ScaleSetPart] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:AzureScaleSet", name, None, opts)
        settings, options = site.settings, site.settings.vm(pool.cloud_options(VmOptions))
        size = pool.size or settings.size
        whole = {pool_name: [options.zone] if options.zone else settings.zones}
        zones_of = {part.name: part.zones for part in parts} or whole
        fixed = {f"azure.{key}": value for key, value in profiles.shape(options).items()} | {
            "azure.zone": options.zone,
            "azure.acceleratedNetworking": options.accelerated_networking,
            "size": size,
            "scaleSets": None if zones_of == whole else ", ".join(zones_of),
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
        profile = compute.VirtualMachineScaleSetVMProfileArgs
        self.names = [
            compute.VirtualMachineScaleSet(
                name + set_name.removeprefix(pool_name),
                vm_scale_set_name=set_name,
                resource_group_name=site.group_name,
                location=settings.location,
                zones=zones or None,
                sku=compute.SkuArgs(name=size, tier="Standard", capacity=0),
                plan=profiles.plan(options),
                orchestration_mode="Uniform",
                # Spare instances would join, and then vanish.
                overprovision=False,
                single_placement_group=False,
                upgrade_policy=compute.UpgradePolicyArgs(mode=compute.UpgradeMode.MANUAL),
                identity=compute.VirtualMachineScaleSetIdentityArgs(
                    type=compute.ResourceIdentityType.USER_ASSIGNED, user_assigned_identities=[identity.id]
                ),
                virtual_machine_profile=profile(
                    os_profile=compute.VirtualMachineScaleSetOSProfileArgs(
                        computer_name_prefix=f"{set_name}-",
                        admin_username=site.user,
                        # This never changes, so people's keys come from the vault.
                        linux_configuration=profiles.linux(site, [site.public_key]),
                        custom_data=pulumi.Output.all(url, identity.client_id).apply(boot),
                    ),
                    storage_profile=profiles.instance_storage(options),
                    network_profile=compute.VirtualMachineScaleSetNetworkProfileArgs(
                        network_interface_configurations=[interface]
                    ),
                    diagnostics_profile=profiles.console(),
                ),
                tags=settings.tags | azure_tags.node_template(pool_name, pool, size),
                opts=site.options(
                    self,
                    ignore=inputs_but(compute.VirtualMachineScaleSetArgs, "vm_scale_set_name"),
                    depends_on=[secret, *identity.grants],
                ),
            ).name
            for set_name, zones in zones_of.items()
        ]
        self.name = self.names[0]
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
        # A deleted vault keeps its name for a week, and no identity ever gets the id of an earlier one.
        vault_name = identity.principal_id.apply(lambda principal: f"slipway-{digest(principal, 16)}")
        # The control planes write this secret, so Pulumi does not declare it.
        self.token_url = vault.url(vault_name, "token")
        if token_writer:
            script = join_token.with_token_read(script, self.token_url, identity)
        keys = pulumi.Output.all(*site.authorized_keys).apply(lambda known: _writing_keys(site.user, known))
        packed = pulumi.Output.concat(keys, script).apply(_packed)
        made, secret = vault.declare(
            name, site=site, vault_name=vault_name, secret_name=_SECRET, value=packed, parent=self, after=guard
        )
        identity.grant("vault", Role.SECRETS_USER, made.id)
        if token_writer:
            token_writer.grant(f"{name}-vault", Role.SECRETS_OFFICER, made.id)
            granted = pulumi.Output.all(self.token_url, token_writer.grants[-1].urn)
            self.token_url = granted.apply(lambda known: str(known[0]))
        return secret, vault.url(vault_name, _SECRET)


def _writing_keys(user: str, keys: Sequence[str]) -> str:
    return f"bash -s <<<{shlex.quote(shell.compose('azure-keys', {'user': user, 'keys': keys}))} || exit\n"


def _packed(script: str) -> str:
    """Compresses a script and encodes it in URL-safe base64, which JSON never escapes."""
    packed = base64.urlsafe_b64encode(gzip.compress(script.encode(), mtime=0)).decode()
    if len(packed) > _SECRET_LIMIT:
        raise pulumi.RunError(
            f"What an autoscaled node needs to join takes {len(packed)} bytes, and Key Vault holds {_SECRET_LIMIT}.\n"
            "Shorten the cluster's settings for hosts, such as certificates in `mirrors`, or put them in the image."
        )
    return packed
