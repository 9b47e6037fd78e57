kube_version: 1.34.3
etcd_deployment_type: kubeadm
cluster_name: prod.example
dns_domain: "{{ cluster_name }}"
loadbalancer_apiserver: {address: 192.0.2.10, port: 8443}
apiserver_loadbalancer_domain_name: api.example.net
kube_network_plugin: calico
calico_vxlan_mode: CrossSubnet
kube_proxy_mode: ipvs
kube_proxy_strict_arp: yes
kube_kubeadm_apiserver_extra_args: {max-requests-inflight: 800}
kube_feature_gates: [InPlacePodVerticalScaling=true]
kubelet_max_pods: 120
kube_oidc_auth: true
kube_oidc_url: https://login.example.net
kube_oidc_client_id: kubernetes
kube_oidc_groups_claim: groups
kubernetes_audit: true
audit_log_maxage: 14
enable_nodelocaldns: true
containerd_registries_mirrors:
  - prefix: docker.io
    mirrors: [{host: "https://mirror.example.net", capabilities: [pull]}]
containerd_registry_auth:
  - {registry: registry.example.net, username: puller, password: example-pull-password}
metrics_server_enabled: true
cert_manager_enabled: true
metallb_enabled: true
metallb_config:
  address_pools:
    primary: {ip_range: [192.0.2.200-192.0.2.209]}
  layer2: [primary]
