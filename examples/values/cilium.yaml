# Chart values for examples/cilium-existing.yaml.
cluster:
  name: ${CLUSTER_NAME}
encryption:
  enabled: ${IPSEC_ENABLED}
prometheus:
  serviceMonitor:
    enabled: ${INSTALL_KUBE_PROMETHEUS_CRDS}
