"""The resource types of a kubeadm cluster. docs/architecture.md says how they fit together."""

from slipway.provider.resources import cluster, host, identity, node
from slipway.provider.server import Handlers

HANDLERS: Handlers = {
    "slipway:index:Identity": identity.Identity(),
    "slipway:index:Host": host.Host(),
    "slipway:index:Cluster": cluster.Cluster(),
    "slipway:index:Node": node.Node(),
}
