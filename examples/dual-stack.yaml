# IPv4 and IPv6 side by side, with Cilium. The router is listed once for each family.
config:
  slipway:cluster:
    version: "1.34.3"
    podCidr: [10.244.0.0/16, "fd00:10:244::/56"]
    serviceCidr: [10.96.0.0/16, "fd00:10:96::/112"]
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11}   # its IPv6 address is found on the same interface
    worker-1:
      address: worker-1.example.net
      privateAddress: [192.0.2.21, "2001:db8::21"]
  slipway:cilium: {}
  slipway:bgp:
    peers:
      tor: {address: 192.0.2.1, asn: 65530}
      tor-ipv6: {address: "2001:db8::1", asn: 65530}
  slipway:loadBalancer:
    addresses: [203.0.113.0/28, "2001:db8:113::/124"]
