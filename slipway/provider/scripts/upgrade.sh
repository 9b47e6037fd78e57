# shellcheck shell=bash
# Rewrites the kubelet's configuration and any static pods from what the cluster stores.
# kubeadm restarts only the pods that differ, and puts one back that does not come up.
. lib/base.sh
. lib/node.sh
: "${version?}" "${action?}" "${config?}" "${certificate_config?}"
exclusive

kubeadm=/opt/slipway/v$version/bin/kubeadm
if [[ -n $certificate_config ]]; then
  # Its names may have changed. It is made aside and moved in; the API server reloads it by itself.
  install -d -m 700 /run/slipway/pki
  rm -f /run/slipway/pki/*
  ln -s "$pki"/ca.{crt,key} /run/slipway/pki/
  printf %s "$certificate_config" >"$work/certificate.yaml"
  "$kubeadm" init phase certs apiserver --config "$work/certificate.yaml" >&2
  put "$pki/apiserver.key" 600 </run/slipway/pki/apiserver.key
  put "$pki/apiserver.crt" 644 </run/slipway/pki/apiserver.crt
  rm -r /run/slipway/pki
fi

printf %s "$config" >"$work/upgrade.yaml"
read -ra words <<<"$action"
kubeadm_or_explain "$kubeadm" upgrade "${words[@]}" --config "$work/upgrade.yaml"
# kubeadm copies etcd's whole folder on every run, and never removes a copy.
rm -rf /etc/kubernetes/tmp/kubeadm-backup-etcd-*
