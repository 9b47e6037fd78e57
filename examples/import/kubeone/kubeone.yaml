# slipway import examples/import/kubeone --output Pulumi.prod.yaml
apiVersion: kubeone.k8c.io/v1beta2
kind: KubeOneCluster
versions: {kubernetes: v1.34.3}
cloudProvider: {hetzner: {}, external: true}
clusterNetwork:
  podSubnet: 10.200.0.0/16
  cni:
    cilium: {kubeProxyReplacement: strict}
  kubeProxy: {skipInstallation: true}
staticWorkers:
  hosts:
    - privateAddress: 192.0.2.31
      sshUsername: ops
      labels: {rack: b}
      taints: [{key: dedicated, value: db, effect: NoSchedule}]
controlPlaneComponents:
  apiServer:
    flags: {event-ttl: 2h}
    featureGates: {InPlacePodVerticalScaling: true}
features:
  nodeLocalDNS: {deploy: true}
  openidConnect:
    enable: true
    config: {issuerUrl: "https://login.example.net", usernameClaim: email, requiredClaim: team=ops}
containerRuntime:
  containerd:
    registries:
      registry.example.net:
        auth: {username: puller, password: example-pull-password}
helmReleases:
  - chart: postgres
    repoURL: https://charts.example.net
    version: 1.2.3
    namespace: shop
    values:
      - valuesFile: postgres.yaml
      - inline: {replicas: 3}
