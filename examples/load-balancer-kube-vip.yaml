# kube-vip on a cluster that exists already, speaking to one router in each rack.
config:
  slipway:kubeconfig:
    file: ~/.kube/config
  slipway:bgp:
    asn: 65001
    peers:
      tor-a: {address: 192.0.2.1, asn: 65530, nodeSelector: {rack: a}}
      tor-b: {address: 192.0.2.2, asn: 65531, nodeSelector: {rack: b}}
  slipway:loadBalancer:
    speaker: kube-vip
    addresses: [203.0.113.0/28]
