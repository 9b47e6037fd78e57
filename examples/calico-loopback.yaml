# The arrangement of calico_config.tf, on a cluster that has Calico from its manifests: MetalLB's speaker hands
# routes to the Calico on its own node, and each worker passes them to its gateway.
config:
  slipway:kubeconfig:
    file: ~/.kube/config
    podCidr: 10.2.0.0/16
  slipway:calico:
    attach: manifest
    version: v3.28.1
    bgp: {perNode: true}
  slipway:nodes:
    worker-1: {}
    worker-2: {}
  slipway:bgp:
    asn: 65000  # The cluster's present AS number. A Calico that was never given one has 64512.
    peers:
      gateway-1: {address: 10.80.0.0, asn: 65530, nodeSelector: {kubernetes.io/hostname: worker-1}}
      gateway-2: {address: 10.80.0.2, asn: 65530, nodeSelector: {kubernetes.io/hostname: worker-2}}
  slipway:loadBalancer:
    mode: loopback
    addresses: [203.0.113.8/31]
