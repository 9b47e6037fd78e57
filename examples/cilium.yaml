# Cilium on your own servers: no kube-proxy, WireGuard between nodes, and two racks that each speak BGP to their router.
config:
  slipway:cluster:
    version: "1.36.4"
  slipway:ssh:
    user: ops
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11, labels: {rack: a}}
    w-1: {address: 192.0.2.21, labels: {rack: a}}
    w-2: {address: 192.0.2.22, labels: {rack: b}, asn: 65002}
  slipway:cilium:
    version: "1.20.0"
    encryption: wireguard
    kubeProxy: {replace: true}
    values:
      hubble: {relay: {enabled: true}}
  slipway:bgp:
    asn: 65001
    peers:
      tor-a: {address: 192.0.2.1, asn: 65530, nodeSelector: {rack: a}}
      tor-b: {address: 192.0.2.2, asn: 65531, nodeSelector: {rack: b}}
  slipway:loadBalancer:
    addresses: [203.0.113.0/28]
