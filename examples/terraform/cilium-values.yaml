cluster:
  name: ${CLUSTER_NAME}
encryption:
  enabled: ${IPSEC_ENABLED}
  type: ipsec
ipam:
  operator:
    clusterPoolIPv4PodCIDRList: [10.32.0.0/14]
kubeProxyReplacement: true
k8sServiceHost: ${API_HOST}
k8sServicePort: 6443
