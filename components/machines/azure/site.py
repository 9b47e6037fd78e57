"""Creates what all of a stack's parts on Azure share: a resource group, an SSH key and availability sets."""

import hashlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
import pulumi_tls as tls
from pulumi.runtime import config as runtime_config
from pulumi_azure_native import authorization, compute, resources

from slipway.components import own_stack, plugin
from slipway.components.machines.azure.resources import VolumeGuard
from slipway.components.plugin import Args
from slipway.components.resources import ImmutableGuard
from slipway.contract.azure import PLUGIN, Account, VolumeGuardSpec
from slipway.contract.guards import ImmutableGuardSpec
from slipway.settings.azure import Azure, history

_PERMANENT = "Azure cannot change this under running machines. Put it back, or move your workloads to a new stack."


def digest(text: str, length: int = 8) -> str:
    return hashlib.sha256(text.lower().encode()).hexdigest()[:length]


def inputs_but(arguments: type, *heeded: str) -> list[str]:
    """Returns all input names except `heeded`, as the `ignore_changes` of a resource that must never be updated.

    A refresh copies whatever has changed on Azure into the resource's inputs.
    """
    heeded += ("resource_group_name", "location", "tags")
    return [name for name in inspect.signature(arguments).parameters if name not in heeded]


class AzureSite(pulumi.ComponentResource):
    """The resource group, SSH key and availability sets that a stack's Azure resources share.

    It logs in with the configuration of the `azure-native` provider.

    Args:
        name: The Pulumi name of the component.
        settings: The `azure` section.
        opts: Pulumi's resource options.
    """

    group_name: pulumi.Output[str]
    group_id: pulumi.Output[str]
    tenant_id: pulumi.Output[str]
    subscription_id: pulumi.Output[str]
    suffix: pulumi.Output[str]
    """Eight hex digits, for names that must be unique beyond the group."""
    private_key: pulumi.Output[str]
    public_key: pulumi.Output[str]
    history: history.History
    """Which machines the stack's state has."""
    is_moving: bool
    """Whether this run moves the site to another region, which it can while no node has a VM."""

    def __init__(self, name: str, *, settings: Azure, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__("slipway:index:AzureSite", name, None, opts)
        self.settings, self.user, self._name = settings, settings.admin_username, name
        self._own_provider = plugin.Provider(name, self)
        self._sets: dict[str, compute.AvailabilitySet] = {}
        client = authorization.get_client_config_output(opts=pulumi.InvokeOptions(parent=self))
        self.tenant_id, self.subscription_id = client.tenant_id, client.subscription_id
        self.history = history.History.read(own_stack.state())
        is_empty = self.history.lacks_nodes
        self.is_moving = is_empty and bool(self.history.locations - {settings.location})
        fixed = {
            "The subscription that you are logged in to": self.subscription_id,
            "azure.location": settings.location,
            "azure.resourceGroup": settings.resource_group,
            "azure.zones": ", ".join(settings.zones) or None,
            "azure.adminUsername": settings.admin_username,
        }
        # A move replaces the group, and with it everything that has zones.
        unlocked = [*(["azure.location"] if is_empty else []), *(["azure.zones"] if self.is_moving else [])]
        guard = self.permanent(name, self, fixed, unlocked=unlocked)
        self._group = resources.ResourceGroup(
            name,
            resource_group_name=settings.resource_group or f"slipway-{pulumi.get_stack()}"[:90].rstrip("."),
            location=settings.location,
            tags=settings.tags,
            # A stack that is renamed keeps its group.
            opts=pulumi.ResourceOptions(parent=self, depends_on=[guard], ignore_changes=["resourceGroupName"]),
        )
        self.group_name, self.group_id = self._group.name, self._group.id
        self.suffix = self.group_id.apply(digest)
        # Older systems, and their Azure agents, know only RSA.
        key = tls.PrivateKey(name, algorithm="RSA", rsa_bits=3072, opts=pulumi.ResourceOptions(parent=self))
        self.private_key = pulumi.Output.secret(key.private_key_pem)
        self.public_key = key.public_key_openssh.apply(str.strip)
        # A stack declares a second guard last. This one still holds if no run has got that far.
        self.guard_volumes("group", after=[])
        self.register_outputs({history.OUTPUT: sorted(self.history.earlier)})

    @property
    def authorized_keys(self) -> list[pulumi.Input[str]]:
        return [self.public_key, *self.settings.ssh_public_keys]

    @property
    def account(self) -> Args[Account]:
        """The inputs with which a resource of Slipway's plugin logs in to Azure."""
        entries, prefix = runtime_config.get_config_env() | runtime_config.CONFIG.get(), f"{PLUGIN}:"
        own = {key.removeprefix(prefix): value for key, value in entries.items() if key.startswith(prefix)}
        return Args(Account, provider_config=pulumi.Output.secret(own) if own else None)

    def guard_volumes(self, label: str, after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        """Declares a guard that stops a destroy before it deletes `after`, if the group holds volumes."""
        args = Args(
            VolumeGuardSpec,
            **self.account,
            group_id=self.group_id,
            delete_volumes=self.settings.delete_volumes,
            is_late=not after,
        )
        # It has no parent, since `after` may hold the site, and with it all of its children.
        options = pulumi.ResourceOptions(provider=self._own_provider, depends_on=list(after))
        return VolumeGuard(f"{self._name}-{label}", args, options)

    def options(self, parent: pulumi.Resource, *, ignore: Sequence[str] = (), **more: Any) -> pulumi.ResourceOptions:
        """Returns the options for a resource in the resource group.

        A destroy deletes the group as a whole. That takes along what Kubernetes made there, which would otherwise
        hold on to the subnets. Tags are set once: an update rewrites a whole resource from what Pulumi last saw,
        and its preview makes every address and id that Azure chose unknown.
        """
        return pulumi.ResourceOptions(parent=parent, deleted_with=self._group, ignore_changes=["tags", *ignore], **more)

    def permanent(
        self,
        name: str,
        parent: pulumi.Resource,
        settings: Mapping[str, Any],
        reason: str = _PERMANENT,
        *,
        unlocked: Sequence[str] = (),
    ) -> pulumi.Resource:
        """Declares a guard that refuses any change of `settings`, before the resources that depend on it see one."""
        args = Args(ImmutableGuardSpec, settings=settings, secrets={}, reason=reason, unlocked=list(unlocked) or None)
        return ImmutableGuard(name, args, self.plugin_options(parent))

    def plugin_options(self, parent: pulumi.Resource) -> pulumi.ResourceOptions:
        """The options for a resource of Slipway's plugin."""
        return pulumi.ResourceOptions(parent=parent, provider=self._own_provider)

    def availability_set(self, role: str) -> compute.AvailabilitySet | None:
        """Returns the availability set named after the role, or None if the site has zones."""
        if not self.settings.zones and role not in self._sets:
            self._sets[role] = compute.AvailabilitySet(
                f"{self._name}-{role}",
                availability_set_name=role,
                resource_group_name=self.group_name,
                location=self.settings.location,
                sku=compute.SkuArgs(name="Aligned"),
                platform_fault_domain_count=2,  # many regions have no third
                platform_update_domain_count=5,
                tags=self.settings.tags,
                opts=self.options(self, ignore=["virtualMachines"]),
            )
        return self._sets.get(role)
