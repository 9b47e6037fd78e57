# A cluster on Azure, across three zones. The autoscaler owns the pool `burst`, which is a scale set.
# Log in with `az login`, and put the network that you run Pulumi from in `allowedNetworks`.
# `slipway check` says whether your subscription has the region, the sizes and the quota.
config:
  slipway:cluster:
    version: "1.34.3"
  slipway:azure:
    location: swedencentral
    allowedNetworks: [203.0.113.0/24]
    zones: [1, 2, 3]
  slipway:nodes:
    cp-1: {role: control-plane}
  slipway:pools:
    general: {count: 1, size: Standard_D4s_v5}
    burst: {min: 0, max: 5, size: Standard_D8s_v5, labels: {workload: batch}}
  slipway:calico: {}
  slipway:autoscaler: {}
