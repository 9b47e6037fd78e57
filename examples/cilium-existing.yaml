# Cilium on a cluster that exists already, with what the Terraform module did around the release.
config:
  slipway:kubeconfig:
    file: ~/.kube/config
    podCidr: 10.244.0.0/16
  slipway:nodes:
    cp-1: {role: control-plane, privateAddress: 192.0.2.11}
    cp-2: {role: control-plane, privateAddress: 192.0.2.12}
    cp-3: {role: control-plane, privateAddress: 192.0.2.13}
  slipway:cilium:
    version: "1.20.0"
    valuesFile: examples/values/cilium.yaml
    environment: {CLUSTER_NAME: production}
    helmArgs: --set prometheus.enabled=true --timeout 15m
    waitForControlPlanes: 3
    serviceMonitorCrd: v0.13.0
    etcd: true
    encryption:
      type: ipsec
      keyRevision: 1 # raise it to rotate the key
    kubeProxy:
      replace: true
      apiEndpoint: api.example.net:6443
    postInstallScript: |
      kubectl --namespace "$CILIUM_NAMESPACE" get daemonset cilium
