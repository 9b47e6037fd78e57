# Ceph on the second disk of three workers, through Rook. `ceph-block` becomes the default StorageClass.
# Ceph takes every empty disk that `deviceFilter` matches.
config:
  slipway:cluster:
    version: "1.34.3"
    network: routed
  slipway:nodes:
    cp-1: {role: control-plane, address: 192.0.2.11}
    worker-1: {address: 192.0.2.21}
    worker-2: {address: 192.0.2.22}
    worker-3: {address: 192.0.2.23}
  slipway:charts:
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
          storage: {useAllDevices: false, deviceFilter: ^sdb$}
