# Calico and MetalLB for a Lokomotive cluster. The provider takes its key from PACKET_AUTH_TOKEN.
project_id = "3f2d8c1e-5b7a-4c9d-8e6f-0a1b2c3d4e5f"
facility   = "ams1"

kubeconfig_path = "~/assets/mercury/auth/kubeconfig"
kubectl         = "/usr/bin/kubectl"
calicoctl       = "/usr/local/bin/calicoctl" // v3.9

worker_nodes_hostname = [
  "mercury-helium-worker-0",
  "mercury-helium-worker-1", # has the ingress
  # "mercury-helium-worker-2",
]
