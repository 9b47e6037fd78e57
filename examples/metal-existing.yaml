# LoadBalancer addresses for a Calico cluster that already runs on Equinix Metal.
# Store the key with: pulumi config set --secret --path slipway:metal.authToken
config:
  slipway:kubeconfig: ~/.kube/config
  slipway:metal:
    authToken: {secure: replace-me}
    projectId: 3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f
    metro: dc
    reservedIps: 2
  slipway:nodes:
    worker-1: {}
    worker-2: {}
  slipway:calico: {attach: manifest}
  slipway:loadBalancer: {}
