"""The connection details of one host."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from slipway.components.plugin import Args
from slipway.components.values import as_input
from slipway.contract.kubeadm import Login
from slipway.settings.core.scalars import as_ip
from slipway.settings.nodes import Node
from slipway.settings.ssh import Bastion, NodeSsh


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    """The BGP routers that a cloud gives a machine."""

    asn: pulumi.Input[int]
    router_asn: pulumi.Input[int]
    routers: pulumi.Input[Sequence[str]]
    multihop: pulumi.Input[bool]
    gateway: pulumi.Input[str]
    """The next hop to multihop routers."""
    password: pulumi.Output[str | None] | None = None

    @property
    def distant(self) -> pulumi.Output[list[str]]:
        """The routers that the machine needs a route to."""
        return pulumi.Output.all(self.routers, self.multihop).apply(lambda it: list(it[0]) if it[1] else [])


@dataclass(frozen=True, kw_only=True)
class Machine:
    """The connection details of one host: its name, its addresses and how to log in.

    A login detail that is not set comes from the field `ssh`, and then from the cluster's `ssh` settings.
    """

    name: str
    """The name of its node."""
    address: pulumi.Input[str]
    """The address or hostname that SSH connects to."""
    private_address: pulumi.Input[str] | None = None
    """The address at which other nodes reach it. The default is the address at which SSH reaches it."""
    private_address_ipv6: pulumi.Input[str] | None = None
    """Its IPv6 address in a dual-stack cluster. The default is the one on the interface of `private_address`."""
    id: pulumi.Input[str] | None = None
    """The id that the cloud or the lab gave the machine. When it changes, the node is replaced."""
    provider_id: pulumi.Input[str] | None = None
    """The `providerID` of its Node."""
    neighbours: Neighbours | None = None
    """The BGP routers that its cloud gives it."""
    metadata_service: Sequence[str] = ()
    """Each `host:port` of its cloud's metadata service. Only pods in the host's network may reach these."""
    user: pulumi.Input[str] | None = None
    """The SSH user."""
    port: pulumi.Input[int] | None = None
    """The SSH port."""
    private_key: pulumi.Input[str] | None = None
    """The text of the SSH private key."""
    host_key: pulumi.Input[str] | None = None
    """The public host key that its SSH server must present."""
    bastion: "Machine | Bastion | None" = None
    """The jump host through which SSH reaches it."""
    ssh: NodeSsh = field(default_factory=NodeSsh)
    """The node's own SSH settings."""

    @classmethod
    def own(cls, name: str, node: Node) -> "Machine":
        """Returns the connection details of one of your own servers, from its entry in `nodes`."""
        assert node.address
        private_address = node.private_address or (node.address if as_ip(node.address) else None)
        return cls(
            name=name,
            address=node.address,
            private_address=private_address,
            private_address_ipv6=node.private_address_ipv6,
            ssh=node.ssh,
        )

    def login(self) -> dict[str, Any]:
        """Returns the SSH login as resource inputs.

        Each value is a separate input, so one unknown value does not hide the others from a preview.
        """
        own = Args(
            Login,
            address=self.address,
            user=self.user,
            port=self.port,
            private_key=None if self.private_key is None else pulumi.Output.secret(self.private_key),
            host_key=self.host_key,
            bastion=self.bastion.login() if isinstance(self.bastion, Machine) else self.bastion,
            bastion_id=self.bastion.id if isinstance(self.bastion, Machine) else None,
        )
        return dict(as_input(self.ssh) | as_input(own))
