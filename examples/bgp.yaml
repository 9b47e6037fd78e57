# Two racks, each with a router. The routed network keeps pod routes among the nodes, and MetalLB's speaker
# on each worker announces LoadBalancer addresses to that rack's router.
config:
  slipway:cluster:
    version: "1.34.3"
    network: routed
  slipway:ssh:
    user: ops
  slipway:nodes:
    cp-1:
      role: control-plane
      address: 192.0.2.11
    worker-a1:
      address: 192.0.2.21
      labels: {rack: a}
    worker-a2:
      address: 192.0.2.22
      labels: {rack: a}
    worker-b1:
      address: 192.0.2.31
      labels: {rack: b}
      asn: 65002
  slipway:bgp:
    asn: 65001
    peers:
      tor-a: {address: 192.0.2.1, asn: 65530, nodeSelector: {rack: a}}
      tor-b: {address: 192.0.2.2, asn: 65531, nodeSelector: {rack: b}}
  slipway:loadBalancer:
    addresses: [203.0.113.0/28]
