# shellcheck shell=bash
# Runs one phase of `kubeadm init` again on a control plane. That of an add-on only prints its manifests.
. lib/base.sh
. lib/node.sh
. lib/endpoint.sh
: "${config?}" "${phase?}"
exclusive

printf %s "$config" >"$work/kubeadm.yaml"
read -ra words <<<"$phase"
case $phase in
  addon*) words+=(--print-manifest) ;;
  bootstrap-token) words+=(--skip-token-print) ;;
esac
await_endpoint
kubeadm init phase "${words[@]}" --config "$work/kubeadm.yaml"
