"""Creates a server with its SSH host key and its reserved address."""

import inspect
from collections.abc import Callable, Sequence

import pulumi
import pulumi_hcloud as hcloud
import pulumi_tls as tls

from slipway.components.machines.hetzner.network import HetznerNetwork
from slipway.components.machines.hetzner.site import HetznerSite, number
from slipway.components.machines.machine import Machine
from slipway.host.files import hetzner as user_data
from slipway.settings.hetzner import METADATA_SERVICE, labels
from slipway.settings.hetzner.servers import BASTION, Shape

PROVIDER_PREFIX = "hcloud://"
# The provider cuts a server's power to change its type or its public addresses, and replaces it for new user data.
# So a server that stays is never updated. Its firewall is the exception, and a refresh and an update put that back.
_NEVER_UPDATED = [name for name in inspect.signature(hcloud.ServerArgs).parameters if name != "firewall_ids"]


class HetznerServer(pulumi.ComponentResource):
    """A server on the private network, whose SSH host key is known before it boots.

    Args:
        name: The Pulumi name of the component.
        site: The stack's shared parts and its settings.
        network: The private network and its firewalls.
        hostname: The name of its node. Its name at Hetzner begins with the stack's identity.
        shape: Its type, image, location, public address and placement group.
        replaces: The id of the server that this run replaces. Without it, one that exists stays as it is.
        bastion: The jump host through which SSH reaches it.
        each_boot: Takes its reserved address, and returns a script that runs at each boot before SSH answers.
        after: Resources that it waits for.
        opts: Pulumi's resource options.
    """

    machine: Machine
    id: pulumi.Output[str]
    name: pulumi.Output[str]
    server_urn: pulumi.Output[str]
    reserved_address: pulumi.Output[str] | None = None

    def __init__(
        self,
        name: str,
        *,
        site: HetznerSite,
        network: HetznerNetwork,
        hostname: str,
        shape: Shape,
        replaces: str | None = None,
        bastion: Machine | None = None,
        each_boot: Callable[[str], str] | None = None,
        after: Sequence[pulumi.Resource] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:HetznerServer", name, None, opts)
        settings, is_public, is_bastion = site.settings, shape.address != "none", shape.role == BASTION
        reserved = self._reserve(name, site, hostname, shape.location) if shape.address == "reserved" else None
        host_key = tls.PrivateKey(name, algorithm="ED25519", opts=pulumi.ResourceOptions(parent=self))
        public_key = host_key.public_key_openssh.apply(str.strip)
        first_boot = user_data.private_network(settings, public=is_public)
        script = self.reserved_address.apply(each_boot) if each_boot and self.reserved_address is not None else ""
        cloud_config = pulumi.Output.all(host_key.private_key_openssh, public_key, script).apply(
            lambda known: user_data.cloud_config(hostname, known[:2], first_boot=first_boot, each_boot=known[2])
        )
        secret: pulumi.Output[str] = pulumi.Output.secret(cloud_config)
        predecessor = {} if replaces is None else {labels.REPLACES: replaces}
        server = hcloud.Server(
            name,
            **site.named(hostname, {labels.NODE: hostname, **shape.labels, **predecessor}),
            server_type=shape.size,
            image=shape.image,
            location=shape.location,
            # Without a key, Hetzner would mail a password for root.
            ssh_keys=[site.ssh_key.id],
            user_data=secret,
            placement_group_id=number(site.placement_group(shape.placement_group)) if shape.placement_group else None,
            public_nets=[hcloud.ServerPublicNetArgs(ipv4_enabled=is_public, ipv4=reserved, ipv6_enabled=False)],
            # The API refuses a firewall for a server without a public interface.
            firewall_ids=[number(network.bastion_firewall if is_bastion else network.firewall)] if is_public else None,
            # A node's address is Hetzner's choice, since an autoscaled server could take any fixed one first.
            networks=[
                hcloud.ServerNetworkArgs(
                    subnet_id=network.subnet.id, ip=settings.bastion_address if is_bastion else None, alias_ips=[]
                )
            ],
            shutdown_before_deletion=True,
            opts=site.options(
                self,
                after,
                ignore_changes=None if predecessor else _NEVER_UPDATED,
                replace_on_changes=["labels", "serverType"] if predecessor else None,
                additional_secret_outputs=["userData"],
            ),
        )
        self.id, self.name, self.server_urn = server.id, server.name, server.urn
        private = server.networks.apply(lambda attached: _private_address(hostname, attached))
        self.machine = Machine(
            name=hostname,
            address=private if bastion else server.ipv4_address,
            private_address=private,
            id=server.id,
            provider_id=pulumi.Output.concat(PROVIDER_PREFIX, server.id),
            metadata_service=METADATA_SERVICE,
            user="root",
            private_key=site.private_key,
            host_key=public_key,
            bastion=bastion,
        )
        self.register_outputs({})

    def _reserve(self, name: str, site: HetznerSite, hostname: str, location: str) -> pulumi.Output[int]:
        # An address cannot move. With the location in its name, the old one goes last, when its server is gone.
        # The provider would cut that server's power to take the address away.
        address = hcloud.PrimaryIp(
            f"{name}-{location}",
            type="ipv4",
            location=location,
            auto_delete=False,
            **site.named(f"{hostname}-{location}", {labels.NODE: hostname}),
            opts=site.options(self, ignore_changes=["assigneeId", "assigneeType"]),
        )
        self.reserved_address = address.ip_address
        return number(address)


def _private_address(hostname: str, attached: Sequence[hcloud.outputs.ServerNetwork] | None) -> str:
    if not (attached and attached[0].ip):
        raise pulumi.RunError(
            f"The server of {hostname} is not attached to the stack's network.\n"
            "Attach it in Hetzner's console with the address that it had, and run `pulumi refresh`."
        )
    return attached[0].ip
