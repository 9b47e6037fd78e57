"""The resource types of clusters and their add-ons. docs/architecture.md says how they fit together."""

from slipway.provider.resources import (
    calico,
    cilium,
    cluster,
    existing,
    host,
    identity,
    ipsec_key,
    join_token,
    kube_proxy,
    local_file,
    metal,
    node,
    node_pool,
    permanent,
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
    "slipway:index:CiliumRecord": cilium.CiliumRecord(),
    "slipway:index:Wait": wait.Wait(),
    "slipway:index:IpsecKey": ipsec_key.IpsecKey(),
    "slipway:index:KubeProxyRemoval": kube_proxy.KubeProxyRemoval(),
    "slipway:index:JoinToken": join_token.JoinToken(),
    "slipway:index:NodePool": node_pool.NodePool(),
    "slipway:index:Permanent": permanent.Permanent(),
    "slipway:metal:ProjectBgp": metal.ProjectBgp(),
    "slipway:metal:DeviceSession": metal.DeviceSession(),
    "slipway:metal:AutoscaledDevices": metal.AutoscaledDevices(),
    "slipway:metal:ControllerAddresses": metal.ControllerAddresses(),
    "slipway:index:LocalFile": local_file.LocalFile(),
}
