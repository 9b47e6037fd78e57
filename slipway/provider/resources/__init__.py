"""The resource types of clusters and their add-ons. docs/architecture.md says how they fit together."""

from slipway.provider.resources import (
    calico,
    cluster,
    existing,
    host,
    identity,
    ipsec_key,
    kube_proxy,
    local_file,
    node,
    pod_network,
    wait,
)
from slipway.provider.server import Handlers

HANDLERS: Handlers = {
    "slipway:index:Identity": identity.Identity(),
    "slipway:index:Host": host.Host(),
    "slipway:index:Cluster": cluster.Cluster(),
    "slipway:index:Node": node.Node(),
    "slipway:index:Connection": existing.Connection(),
    "slipway:index:PodNetwork": pod_network.PodNetwork(),
    "slipway:index:CalicoRecord": calico.CalicoRecord(),
    "slipway:index:Wait": wait.Wait(),
    "slipway:index:IpsecKey": ipsec_key.IpsecKey(),
    "slipway:index:KubeProxyRemoval": kube_proxy.KubeProxyRemoval(),
    "slipway:index:LocalFile": local_file.LocalFile(),
}
