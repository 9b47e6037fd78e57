"""Creates a Metal device with its BGP session, or finds one that exists."""

from collections.abc import Sequence

import pulumi

from slipway.components.machines.machine import Machine
from slipway.components.machines.metal import neighbours
from slipway.components.machines.metal.project import MetalProject
from slipway.components.machines.metal.resources import MetalDeviceSession
from slipway.components.machines.metal.sdk import metal
from slipway.components.plugin import Args
from slipway.contract.metal import SessionSpec
from slipway.settings.metal import METADATA_SERVICE, PROVIDER_PREFIX, DeviceOptions

# The provider replaces a device for any of these, though they matter only when it is made.
_ONLY_AT_CREATION = ["billingCycle", "projectSshKeyIds", "userData"]


class Device(pulumi.ComponentResource):
    """A Metal server with a BGP session. Another plan, operating system or reservation replaces it.

    Args:
        name: The Pulumi name of the component.
        project: The project to create it in, which must have an SSH key.
        hostname: The hostname, by default `name`. The cloud controller needs it to equal the node's name.
        plan: The server type. The default is `metal.size`.
        options: The operating system, billing and reservation. Whatever is not set comes from the project's settings.
        user_data: User data for the first boot. A later change is ignored.
        after: Resources that it waits for.
        opts: Pulumi's resource options.
    """

    machine: Machine
    routers: neighbours.Routers

    def __init__(
        self,
        name: str,
        *,
        project: MetalProject,
        hostname: str | None = None,
        plan: str | None = None,
        options: DeviceOptions | None = None,
        user_data: pulumi.Input[str] | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:Device", name, None, opts)
        if project.key_id is None:
            raise pulumi.RunError(f"{name}: its project has no SSH key; make that with `ssh_key=True`")
        host, options = hostname or name, project.settings.device(options or DeviceOptions())
        one_server = options.hardware_reservation_id not in (None, "next-available")
        device = metal.Device(
            name,
            project_id=project.id,
            hostname=host,
            metro=project.settings.metro,
            plan=(plan or project.settings.size).lower(),
            operating_system=options.operating_system,
            billing_cycle=options.billing_cycle,
            hardware_reservation_id=options.hardware_reservation_id,
            # Metal takes minutes to free a server, and would refuse its next device until then.
            wait_for_reservation_deprovision=one_server or None,
            tags=options.tags,
            # Without a list, every member of the organisation could log in.
            project_ssh_key_ids=[project.key_id],
            user_data=None if user_data is None else pulumi.Output.secret(user_data),
            opts=project.options(
                self,
                depends_on=list(after),
                ignore_changes=_ONLY_AT_CREATION,
                additional_secret_outputs=["rootPassword", "userData", "customData"],
                # One server cannot hold the old device and the new one.
                delete_before_replace=one_server,
            ),
        )
        session = metal.BgpSession(name, device_id=device.id, address_family="ipv4", opts=project.options(self))
        self.routers = neighbours.Routers(project, host, device.id, device.networks, session.id)

        def address(public: bool) -> pulumi.Output[str]:
            return device.networks.apply(lambda entries: str(neighbours.address(host, entries, public=public).address))

        self.machine = Machine(
            name=host,
            address=address(public=True),
            private_address=address(public=False),
            id=device.id,
            provider_id=pulumi.Output.concat(PROVIDER_PREFIX, device.id),
            metadata_service=METADATA_SERVICE,
            user="root",
            private_key=project.private_key,
            neighbours=self.routers.neighbours,
        )
        self.register_outputs({})


class ExistingDevice(pulumi.ComponentResource):
    """Looks up a Metal server that already exists, and gives it a BGP session if it has none.

    Args:
        name: The Pulumi name of the component.
        project: The project that holds the device.
        hostname: The device's hostname, which must be unique in the project.
        opts: Pulumi's resource options.
    """

    routers: neighbours.Routers

    def __init__(
        self, name: str, *, project: MetalProject, hostname: str, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__("slipway:index:ExistingDevice", name, None, opts)

        async def find(project_id: str) -> metal.GetDeviceResult:
            try:
                return await project.ask("getDevice", metal.GetDeviceResult, projectId=project_id, hostname=hostname)
            except Exception as error:  # the SDK raises nothing narrower
                raise pulumi.RunError(
                    f"Cannot find the device {hostname} in the project {project_id}: {error}\n"
                    "Each name in `nodes` must be the hostname of exactly one device."
                ) from None

        # A project that exists can be asked in the first preview, before anything permanent is done to it.
        project_id: pulumi.Output[str] = pulumi.Output.from_input(project.settings.project_id or project.id)
        device: pulumi.Output[metal.GetDeviceResult] = project_id.apply(find)
        args = Args(SessionSpec, **project.access(), device_id=device.device_id)
        session = MetalDeviceSession(name, args, project.plugin_options(self))
        self.routers = neighbours.Routers(project, hostname, device.device_id, device.networks, session.id)
        self.register_outputs({})
