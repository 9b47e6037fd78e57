# Hosts without internet access, which announce their pod networks to a router.
config:
  slipway:cluster:
    version: "1.34.3"
    endpoint: api.example.net
    network: routed
    mirrors:
      kubernetes: https://mirror.example.net/kubernetes/release
      registries:
        registry.k8s.io: https://mirror.example.net/v2/k8s
        docker.io: https://mirror.example.net/v2/hub
    kubelet:
      config: {maxPods: 200}
    kubeadmPatches:
      kubeProxyConfiguration: {mode: nftables}
  slipway:bgp:
    asn: 65000
    peers:
      tor-a: {address: 192.0.2.1, asn: 65530}
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11}
    worker-1: {address: 192.0.2.21}
