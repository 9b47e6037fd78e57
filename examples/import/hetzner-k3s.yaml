# slipway import examples/import/hetzner-k3s.yaml --output Pulumi.prod.yaml
hetzner_token: ExampleToken0000000000000000000000000000000000000000000000000000
cluster_name: prod
kubeconfig_path: ./kubeconfig
k3s_version: v1.34.3+k3s1
api_server_hostname: api.example.net
schedule_workloads_on_masters: true
additional_packages: [nfs-common]
additional_pre_k3s_commands: [modprobe nfs]
kube_api_server_args: [event-ttl=2h]
kubelet_args: [max-pods=200]
networking:
  ssh: {private_key_path: ~/.ssh/prod, public_key_path: ~/.ssh/prod.pub}
  allowed_networks:
    ssh: [203.0.113.0/28]
    api: [203.0.113.0/24, "2001:db8::/32"]
    custom_firewall_rules:
      - {protocol: udp, port: 3478, source_ips: [0.0.0.0/0]}
      - {direction: out, port: 25, destination_ips: [198.51.100.0/24]}
  private_network: {subnet: 10.8.0.0/16}
  cni:
    mode: cilium
    cilium: {hubble_ui_enabled: false}
masters_pool:
  instance_type: cx23
  instance_count: 3
  locations: [fsn1, nbg1, hel1]
worker_node_pools:
  - name: web
    instance_type: cax21
    instance_count: 2
    location: nbg1
    additional_packages: [open-iscsi]
    labels: [{key: tier, value: web}]
  - name: batch
    instance_type: cx43
    taints: [{key: work, value: "batch:NoSchedule"}]
    autoscaling: {enabled: true, min_instances: 0, max_instances: 4}
addons:
  metrics_server: {enabled: true}
  cluster_autoscaler: {scale_down_delay_after_add: 5m, scan_interval: 30s}
