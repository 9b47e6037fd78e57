path_to_kubeconfig_file = "~/.kube/config"

cilium_helm_version                   = "1.20.0"
cilium_helm_values_file_path          = "./cilium-values.yaml"
cilium_helm_values_override_file_path = ""
cilium_helm_extra_args                = "--set prometheus.enabled=true"

wait_for_total_control_plane_nodes = true
total_control_plane_nodes          = 3
disable_kube_proxy                 = true

ipsec_key = "3+ rfc4106(gcm(aes)) 0123456789abcdef0123456789abcdef01234567 128"

extra_provisioner_environment_variables = {
  CLUSTER_NAME   = "production"
  API_HOST       = "api.example.net"
  "NOTIFY_TOKEN" = "example-notify-token"
}

post_cilium_install_script = <<-EOT
  kubectl --namespace "$${CILIUM_NAMESPACE}" rollout status daemonset/cilium
  echo "Cilium $CILIUM_HELM_VERSION is up"
EOT
