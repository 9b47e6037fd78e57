# No router to configure: MetalLB answers ARP for a spare range of the nodes' own network.
config:
  slipway:cluster:
    version: "1.34.3"
    network: routed
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11}
    worker-1: {address: 192.0.2.21}
    worker-2: {address: 192.0.2.22}
  slipway:loadBalancer:
    addresses: [192.0.2.200-192.0.2.220]
