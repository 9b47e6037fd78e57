# Rook's StorageClasses look for drivers whose names begin with its operator's namespace.
drivers:
  rbd: {enabled: true, name: rook-ceph.rbd.csi.ceph.com}
  cephfs: {enabled: true, name: rook-ceph.cephfs.csi.ceph.com}
  nfs: {enabled: false}
  nvmeof: {enabled: false}
operatorConfig:
  namespace: rook-ceph
  driverSpecDefaults:
    imageSet: {name: rook-csi-operator-image-set-configmap}   # from the rook-ceph chart
