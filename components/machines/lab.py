"""Creates a lab: its network, a mirror, a router for each BGP peer, and a machine for each node."""

from collections.abc import Mapping, Sequence

import pulumi

from slipway.components import plugin, resources
from slipway.components.machines.cloud import Infrastructure
from slipway.components.machines.machine import Machine
from slipway.components.plugin import Args
from slipway.components.values import as_input
from slipway.contract.lab import BalancerSpec, MachineSpec, MirrorSpec, NetworkSpec, RouterSpec
from slipway.settings.bgp import Bgp
from slipway.settings.cluster import Cluster
from slipway.settings.core.scalars import as_ip
from slipway.settings.lab import Lab, LabMachine, image_archives
from slipway.settings.lab.required_settings import (
    nodes_for_lab_machines,
    settings_for_lab_machines,
    settings_for_own_images,
)
from slipway.settings.nodes import Node
from slipway.settings.stack import Settings


class LabMachines(pulumi.ComponentResource):
    """Machines on this computer for a test cluster, with their network, package mirror and BGP routers.

    Args:
        name: The Pulumi name of the component.
        settings: The `lab` section.
        cluster: The `cluster` section. Give `KubeadmCluster` the adjusted copy in the attribute `cluster`.
        nodes: The nodes to create machines for. Give `KubeadmCluster` the adjusted copy in the attribute `nodes`.
        bgp: The `bgp` section. Each peer gets a router.
        opts: Pulumi's resource options.
    """

    machines: dict[str, Machine]
    cluster: Cluster
    """The given settings, with what lab machines need."""
    nodes: dict[str, Node]
    """The given nodes, with what virtual machines need."""
    external_endpoint: pulumi.Output[str]
    """The API's address on this computer's loopback interface."""

    def __init__(
        self,
        name: str,
        *,
        settings: Lab,
        cluster: Cluster,
        nodes: Mapping[str, Node],
        bgp: Bgp | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("slipway:index:LabMachines", name, None, opts)
        bgp = bgp or Bgp()
        self._provider = plugin.Provider(name, self)
        network = resources.LabNetwork(name, Args(NetworkSpec, cidr=settings.cidr), self._options())
        mirror = Args(
            MirrorSpec,
            lab=network.lab,
            version=cluster.version,
            registries=settings.registries or None,
            images=settings.images or None,
            images_digest=image_archives.digest(settings.images) if settings.images else None,
        )
        parts: list[pulumi.Resource] = [resources.LabMirror(name, mirror, self._options())]
        for address, peer in {peer.address: peer for peer in bgp.peers.values()}.items():
            internal = peer.asn in {node.asn or bgp.asn for key, node in nodes.items() if peer.selects(key, node)}
            router = Args(RouterSpec, lab=network.lab, peer=peer, internal=internal)
            parts.append(resources.LabRouter(f"{name}-{address.replace(':', '-')}", router, self._options()))

        # The lab provides the user's load balancer and its DNS record.
        host, _, port = (cluster.endpoint or "").partition(":")
        front = cluster.virtual_ip or (host if as_ip(host) else settings.gateway)
        fixed = {node.private_address for node in nodes.values()}
        reserved = sorted(filter(None, {front, *fixed, *(peer.address for peer in bgp.peers.values())}))

        self.machines = {}
        for node_name, node in nodes.items():
            args = Args(
                MachineSpec,
                lab=network.lab,
                name=node_name,
                address=node.private_address,
                reserved=reserved,
                names={host: front} if host and not as_ip(host) else {},
                options=as_input(settings.machines.get(node_name)) or None,
                dual_stack=bool(cluster.pod_cidr_ipv6) or None,
                ipv6_address=node.private_address_ipv6 if cluster.pod_cidr_ipv6 else None,
            )
            made = resources.LabMachine(f"{name}-{node_name}", args, self._options(parts))
            self.machines[node_name] = Machine(
                name=node_name,
                address="127.0.0.1",
                port=made.ssh_port,
                private_address=made.address,
                private_address_ipv6=node.private_address_ipv6,
                id=made.machine_id,
                user=settings.machines.get(node_name, LabMachine()).user,
                private_key=network.private_key,
                host_key=made.host_key,
            )

        servers = [self.machines[key].private_address for key in sorted(nodes) if nodes[key].role == "control-plane"]
        targets = [pulumi.Output.format("{}:{}", server, cluster.api_port) for server in servers]
        inside = []
        if cluster.virtual_ip:
            targets = [pulumi.Output.from_input(f"{front}:{cluster.api_port}")]
        elif host and front not in fixed:
            listen = f"{front}:{port or cluster.api_port}"
            balancer = Args(BalancerSpec, lab=network.lab, name="endpoint", targets=targets, listen=listen)
            inside = [resources.LabBalancer(f"{name}-endpoint", balancer, self._options())]
        balancer = Args(BalancerSpec, lab=network.lab, name="api", targets=targets)
        api = resources.LabBalancer(f"{name}-api", balancer, self._options(inside))
        self.external_endpoint = api.endpoint
        needed = settings_for_lab_machines(cluster, settings.gateway, settings.mirrored)
        protect = cluster.protect and "protect" in cluster.model_fields_set
        self.cluster = settings_for_own_images(needed, settings).model_copy(update={"protect": protect})
        self.nodes = nodes_for_lab_machines(nodes, cluster, settings)
        self.register_outputs({})

    def _options(self, after: Sequence[pulumi.Resource] = ()) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(
            parent=self, provider=self._provider, depends_on=list(after), delete_before_replace=True
        )


def provision(settings: Settings, cluster: Cluster) -> Infrastructure:
    assert settings.lab
    lab = LabMachines("lab", settings=settings.lab, cluster=cluster, nodes=settings.nodes, bgp=settings.bgp)
    return Infrastructure(
        machines=list(lab.machines.values()),
        cluster=lab.cluster,
        nodes=lab.nodes,
        external_endpoint=lab.external_endpoint,
        parts=[lab],
    )
