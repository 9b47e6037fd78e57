# A dual-stack cluster on a team's own servers, with single sign-on, an audit log, host settings, patching,
# an ingress and storage. For a cluster that runs already, start from `slipway import --from-cluster` instead.
config:
  slipway:cluster:
    version: "1.34.3"
    virtualIp: 192.0.2.10
    podCidr: [10.244.0.0/16, "fd00:10:244::/56"]
    serviceCidr: [10.96.0.0/16, "fd00:10:96::/112"]
    protect: true
    metricsServer: true
    audit:
      maxAge: 90d
    oidc:
      issuerUrl: https://login.example.net
      clientId: kubernetes
      usernameClaim: email
      extraScopes: [email, groups]
      groups:
        platform: cluster-admin
        developers: [view, {role: edit, namespaces: [default]}]
    encryption:
      keyRevision: 1                     # raise it to rotate the key that encrypts Secrets
    sysctls:
      fs.inotify.max_user_instances: 1024
    files:
      /etc/motd: "Slipway manages this host. Edit the stack, not the machine.\n"
    kubelet:
      config:
        systemReserved: {cpu: 500m, memory: 1Gi}
    preJoinScript: timedatectl show --property NTPSynchronized --value | grep -qx yes
  slipway:maintenance:
    revision: 1                          # raise it to drain, patch and reboot every node
  slipway:ssh:
    user: ops
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11}
    cp-2: {role: control-plane, address: 192.0.2.12}
    cp-3: {role: control-plane, address: 192.0.2.13}
    worker-1: &worker
      address: 192.0.2.21
      packages: [lvm2]                   # for Ceph, like the modules
      kernelModules: [ceph, rbd]
      kubelet:
        config: {maxPods: 200}
      postJoinScript: logger "joined the cluster"
    worker-2: {<<: *worker, address: 192.0.2.22}
    worker-3: {<<: *worker, address: 192.0.2.23}
  slipway:cilium:
    version: "1.20.0"
  slipway:bgp:
    peers:
      tor: {address: 192.0.2.1, asn: 65530}
      tor-ipv6: {address: "2001:db8::1", asn: 65530}
  slipway:loadBalancer:
    addresses: [203.0.113.0/28, "2001:db8:113::/124"]
  slipway:charts:
    traefik:
      chart: traefik
      repository: https://traefik.github.io/charts
      version: "41.3.0"
      namespace: traefik
      values:
        deployment: {replicas: 2}
        service:
          spec: {ipFamilyPolicy: PreferDualStack}
    rook-ceph:
      chart: rook-ceph
      repository: https://charts.rook.io/release
      version: v1.20.6
      namespace: rook-ceph
    ceph-csi-drivers:
      dependsOn: [rook-ceph]
      chart: ceph-csi-drivers
      repository: https://ceph.github.io/ceph-csi-operator
      version: "1.0.4"
      namespace: rook-ceph
      valuesFile: examples/values/ceph-csi-drivers.yaml
    rook-ceph-cluster:
      dependsOn: [ceph-csi-drivers]
      chart: rook-ceph-cluster
      repository: https://charts.rook.io/release
      version: v1.20.6
      namespace: rook-ceph
      values:
        cephClusterSpec:
          storage: {useAllDevices: false, deviceFilter: ^sdb$}   # Ceph takes these disks if they are empty
  slipway:manifests:
    site:
      dependsOn: [traefik]
      namespace: site
      files: [examples/manifests/site.yaml]
      environment: {HOST: www.example.net}
      inline:
        - apiVersion: traefik.io/v1alpha1
          kind: Middleware
          metadata: {name: compress}
          spec: {compress: {minResponseBodyBytes: 512}}
