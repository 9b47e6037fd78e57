# metrics-server, Traefik as the ingress on a LoadBalancer address, and a small site behind it.
config:
  slipway:cluster:
    version: "1.34.3"
    network: routed
    metricsServer: true
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11}
    worker-1: {address: 192.0.2.21}
  slipway:loadBalancer:
    addresses: [192.0.2.200-192.0.2.209]
  slipway:charts:
    traefik:
      chart: traefik
      repository: https://traefik.github.io/charts
      version: "41.3.0"
      namespace: traefik
      values:
        deployment: {replicas: 2}
  slipway:manifests:
    site:
      dependsOn: [traefik]               # for the kind Middleware, and for the Ingress's address
      namespace: site
      files: [examples/manifests/site.yaml]
      environment: {HOST: www.example.net}
      inline:
        - apiVersion: traefik.io/v1alpha1
          kind: Middleware
          metadata: {name: compress}
          spec: {compress: {minResponseBodyBytes: 512}}
