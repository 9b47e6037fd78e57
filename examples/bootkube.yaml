# Boot assets and no machines: certificates, the bootkube manifests, and an Ignition config that holds them.
config:
  slipway:bootkube:
    name: demo
    baseDomain: example.net  # the API is demo-api.example.net:6443
    ignitionVersion: "3.3.0"
    # A placeholder. For yours, remove the line and run:
    #   pulumi config set --secret --path slipway:bootkube.pullSecret < ~/.docker/config.json
    pullSecretFile: examples/values/pull-secret.json
    mao:
      provider: aws
      replicas: 3
      clusterId: 6f1c2a9e-3b7d-4c58-9a40-d2e8b5f7c613
      image: ami-0123456789abcdef0
      region: eu-west-1
      availabilityZone: eu-west-1a
