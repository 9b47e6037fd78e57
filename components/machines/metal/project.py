"""Creates or finds a Metal project with BGP, and gives it an SSH key."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

import pulumi
import pulumi_tls as tls

from slipway.components import plugin, resources
from slipway.components.machines.metal.resources import MetalProjectBgp
from slipway.components.machines.metal.sdk import metal
from slipway.components.plugin import Args
from slipway.contract.guards import ImmutableGuardSpec
from slipway.contract.metal import BgpSpec, InProject
from slipway.settings.metal import Metal

Result = TypeVar("Result")
_PERMANENT = (
    "Metal cannot change a project's owner or its BGP, nor move devices to another project or metro. "
    "Put it back, or move your workloads to a new stack."
)


class MetalProject(pulumi.ComponentResource):
    """A Metal project with BGP enabled. It is created, unless `metal.projectId` names an existing one.

    Args:
        name: The Pulumi name of the component.
        settings: The `metal` section.
        asn: The AS number of the devices.
        ssh_key: Whether to generate an SSH key for the project. `Device` needs one. `ReservedIps` and `ExistingDevice`
            do not.
        opts: Pulumi's resource options.
    """

    id: pulumi.Output[str]
    """The project's id. It resolves only after BGP is enabled."""
    auth_token: pulumi.Output[str]
    key_id: pulumi.Output[str] | None = None
    private_key: pulumi.Output[str] | None = None

    def __init__(
        self,
        name: str,
        *,
        settings: Metal,
        asn: int = 65000,
        ssh_key: bool = True,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:MetalProject", name, None, opts)
        self.settings, self.asn = settings, asn
        self.auth_token = pulumi.Output.secret(settings.auth_token.get_secret_value())
        child = pulumi.ResourceOptions(parent=self)
        self.provider = metal.Provider(name, auth_token=self.auth_token, opts=child)
        self._own_provider = plugin.Provider(name, self)

        fixed: dict[str, Any] = {"metal.metro": settings.metro, "metal.projectId": settings.project_id}
        if settings.project_id:
            self.id = self._enable_bgp(name, self.permanent(name, self, fixed, _PERMANENT))
        else:
            fixed |= {"metal.organizationId": settings.organization_id, "bgp.asn": asn}
            secrets = {"metal.bgpPassword": settings.bgp_password}
            self.id = self._create(name, self.permanent(name, self, fixed, _PERMANENT, secrets))
        if ssh_key:
            key = tls.PrivateKey(name, algorithm="ED25519", opts=child)
            self.private_key = pulumi.Output.secret(key.private_key_openssh)
            self.key_id = metal.ProjectSshKey(
                name,
                name=f"slipway-{pulumi.get_stack()}",
                project_id=self.id,
                public_key=key.public_key_openssh.apply(str.strip),
                opts=self.options(self),
            ).id
        self.register_outputs({})

    def options(self, parent: pulumi.Resource, **more: Any) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=parent, provider=self.provider, **more)

    async def ask(self, function: str, result: type[Result], **arguments: str) -> Result:
        """Invokes a function of the Metal provider asynchronously.

        The SDK's own functions block, and so nest once for each device until the stack overflows.
        """
        token, options = f"equinix-metal:index/{function}:{function}", pulumi.InvokeOptions(provider=self.provider)
        return cast(Result, await pulumi.runtime.invoke_async(token, arguments, options, typ=result))

    def access(self) -> Args[InProject]:
        """The inputs with which a resource of Slipway's plugin calls Metal's API for this project."""
        return Args(InProject, auth_token=self.auth_token, project_id=self.id)

    def plugin_options(self, parent: pulumi.Resource, after: Sequence[pulumi.Resource] = ()) -> pulumi.ResourceOptions:
        """The options for a resource of Slipway's plugin."""
        return pulumi.ResourceOptions(parent=parent, provider=self._own_provider, depends_on=list(after))

    def permanent(
        self,
        name: str,
        parent: pulumi.Resource,
        settings: Mapping[str, Any],
        reason: str,
        secrets: Mapping[str, Any] | None = None,
    ) -> pulumi.Resource:
        args = Args(ImmutableGuardSpec, settings=settings, secrets=secrets or {}, reason=reason)
        return resources.ImmutableGuard(name, args, self.plugin_options(parent))

    def _create(self, name: str, guard: pulumi.Resource) -> pulumi.Output[str]:
        password = self.settings.bgp_password
        md5 = pulumi.Output.secret(password.get_secret_value()) if password else None
        return metal.Project(
            name,
            name=self.settings.project_name or pulumi.get_stack(),
            organization_id=self.settings.organization_id,
            bgp_config=metal.ProjectBgpConfigArgs(asn=self.asn, deployment_type="local", md5=md5),
            opts=self.options(self, depends_on=[guard], additional_secret_outputs=["bgpConfig"]),
        ).id

    def _enable_bgp(self, name: str, guard: pulumi.Resource) -> pulumi.Output[str]:
        """Enables BGP on an existing project. The SDK can do that only for a project that it would also delete."""
        project_id = self.settings.project_id or ""
        args = Args(
            BgpSpec,
            auth_token=self.auth_token,
            project_id=project_id,
            asn=self.asn,
            password=self.settings.bgp_password,
        )
        enabled = MetalProjectBgp(name, args, self.plugin_options(self, [guard])).id
        return pulumi.Output.all(project_id, enabled).apply(lambda both: str(both[0]))
