# Calico as the pod network. It peers with each rack's router and announces the addresses that MetalLB allocates.
# A filter keeps pod routes from the routers.
config:
  slipway:cluster:
    version: "1.34.3"
  slipway:ssh:
    user: ops
  slipway:nodes:
    cp-1:
      role: control-plane
      address: 192.0.2.11
    worker-a1:
      address: 192.0.2.21
      labels: {rack: a}
    worker-b1:
      address: 192.0.2.31
      labels: {rack: b}
      asn: 65002
  slipway:calico:
    encapsulation: VXLANCrossSubnet
    mtu: 1450
  slipway:bgp:
    asn: 65001
    peers:
      tor-a: {address: 192.0.2.1, asn: 65530, nodeSelector: {rack: a}}
      tor-b: {address: 192.0.2.2, asn: 65531, nodeSelector: {rack: b}}
  slipway:loadBalancer:
    pools:
      public: [203.0.113.0/28]
      reserved:
        addresses: [203.0.113.100-203.0.113.110]
        autoAssign: false
