auth_token      = "ExampleKeyExampleKeyExampleKey00"
organization_id = "7c1d9e2a-4b6f-4a83-9d50-1e2f3a4b5c6d"
project_name    = "shop-production"
metro           = "da"

controller_plan = "c3.small.x86"
worker_plan     = "m3.large.x86"
worker_count    = 3

/* Networking.
   The routers want the password on every session. */
kubernetes_version   = "1.30.3"
kubernetes_port      = "6443"
kubernetes_dns_ip    = "192.168.0.10"
cni                  = "Calico"
calicoctl_version    = "v3.28.1"
cilium_version       = "v1.16.0"
service_loadbalancer = "MetalLB"
BGP_Password         = "Example0Password"

cluster_autoscaler          = "enabled"
cluster_autoscaler_facility = "da11"
