# A highly available cluster on Hetzner Cloud, with Calico. The autoscaler owns the pool `burst`.
# Store the token with: pulumi config set --secret --path slipway:hetzner.token
# Put the network that you run Pulumi from in `allowedNetworks`.
# `slipway check` says whether the token works, and whether Hetzner has these server types in stock.
config:
  slipway:cluster:
    version: "1.34.3"
  slipway:hetzner:
    token: {secure: replace-me}
    location: fsn1
    allowedNetworks: [203.0.113.0/24]
  slipway:pools:
    cp: {role: control-plane, count: 3, size: cx23}
    general: {count: 1, size: cx33}
    burst: {min: 0, max: 5, size: cx43, labels: {workload: batch}}
  slipway:autoscaler: {}
