"""A cluster on servers that this program declares itself, with Cilium and a namespace of our own.

Any provider's servers would do, and these are Hetzner's. For just a cluster there, start from the example `hetzner`.

Store the key with: pulumi config set --secret hcloud:token
Name each network that may reach SSH and the API with: pulumi config set --path 'admins[0]' 203.0.113.0/24
"""

import pulumi
import pulumi_hcloud as hcloud
import pulumi_kubernetes as kubernetes
import pulumi_tls as tls

from slipway.components import CiliumRelease, KubeadmCluster, Machine
from slipway.settings.cilium import Cilium
from slipway.settings.cluster import Cluster
from slipway.settings.nodes import Node

NODES = {
    "cp-1": ("10.0.1.11", Node(role="control-plane")),
    "web-1": ("10.0.1.21", Node(labels={"tier": "web"})),
    "web-2": ("10.0.1.22", Node(labels={"tier": "web"})),
}

key = tls.PrivateKey("ssh", algorithm="ED25519")
login = hcloud.SshKey("ssh", public_key=key.public_key_openssh)
network = hcloud.Network("cluster", ip_range="10.0.0.0/16")
subnet = hcloud.NetworkSubnet(
    "nodes", network_id=network.id.apply(int), type="cloud", network_zone="eu-central", ip_range="10.0.1.0/24"
)
# It filters only the public interfaces.
admins = pulumi.Config().require_object("admins")
firewall = hcloud.Firewall(
    "cluster",
    rules=[{"direction": "in", "protocol": "tcp", "port": port, "source_ips": admins} for port in ("22", "6443")],
)


def machine(name: str, private_address: str) -> Machine:
    server = hcloud.Server(
        name,
        name=name,
        server_type="cpx22",
        image="debian-13",
        location="fsn1",
        ssh_keys=[login.id],
        firewall_ids=[firewall.id.apply(int)],
        networks=[{"network_id": subnet.network_id, "ip": private_address, "alias_ips": []}],
        opts=pulumi.ResourceOptions(delete_before_replace=True),
    )
    # With the server's id, a new server means a new node.
    return Machine(
        name=name,
        id=server.id,
        address=server.ipv4_address,
        private_address=private_address,
        user="root",
        private_key=key.private_key_openssh,
    )


machines = {name: machine(name, address) for name, (address, _) in NODES.items()}
cluster = KubeadmCluster(
    "cluster",
    settings=Cluster(version="1.34.3", network="cilium"),
    machines=list(machines.values()),
    nodes={name: node for name, (_, node) in NODES.items()},
    external_endpoint=machines["cp-1"].address,
)
cilium = CiliumRelease("cilium", cluster=cluster.handle, settings=Cilium(values={"MTU": 1450}))

provider = kubernetes.Provider("shop", kubeconfig=cluster.kubeconfig, cluster_identifier=cluster.handle.identity)
kubernetes.core.v1.Namespace(
    "shop",
    metadata={"name": "shop"},
    opts=pulumi.ResourceOptions(provider=provider, depends_on=[cilium], deleted_with=cluster.handle.owner),
)

pulumi.export("kubeconfig", cluster.kubeconfig)
pulumi.export("endpoint", cluster.endpoint)
