# A cluster on Equinix Metal. Calico announces a reserved block, and the autoscaler owns the pool `burst`.
# Store the secrets with: pulumi config set --secret --path slipway:metal.authToken
config:
  slipway:cluster:
    version: "1.34.3"
  slipway:metal:
    authToken: {secure: replace-me}
    bgpPassword: {secure: replace-me}
    metro: dc
    reservedIps: 4
  slipway:nodes:
    cp-1: {role: control-plane, size: c3.small.x86}
    worker-1: {size: c3.medium.x86}
    worker-2: {size: c3.medium.x86}
  slipway:pools:
    burst: {min: 0, max: 5, size: m3.large.x86}  # a pod asks for it with `nodeSelector: {pool: burst}`
  slipway:calico: {}
  slipway:loadBalancer: {}
  slipway:autoscaler: {}
