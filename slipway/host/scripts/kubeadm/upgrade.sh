# shellcheck shell=bash
# Rewrites any static pods from what the cluster stores, and fetches the kubelet's configuration for kubelet.sh.
# kubeadm restarts only the pods that differ. If one does not come up, all are put back.
. lib/base.sh
. lib/node.sh
. lib/endpoint.sh
. lib/files.sh
. lib/kubelet/workarounds.sh
. lib/rollback.sh
. lib/undo.sh
: "${version?}" "${action?}" "${config?}" "${certificate_config?}"
exclusive
await_endpoint
mapfile -t rewritten < <(
  find /etc/kubernetes/{manifests/{etcd,kube-{apiserver,controller-manager,scheduler}}.yaml,kubelet.conf} \
    "$pki"/apiserver.{crt,key} /var/lib/kubelet/{config.yaml,instance-config.yaml,kubeadm-flags.env} 2>/dev/null
)
arm_undo "${rewritten[@]}"

# Otherwise any restart of the kubelet, or a reboot, would bring in new settings that nothing watches.
set_kubelet_config_aside() {
  local file=/var/lib/kubelet/config.yaml
  if [[ -e $undo/files$file && $action != *post-upgrade ]]; then
    put "$state/kubelet-next.yaml" 600 <"$file"
    cp -a "$undo/files$file" "$file"
  fi
  forget_undo
}
last_act=set_kubelet_config_aside
keep_flushing

kubeadm=/opt/slipway/v$version/bin/kubeadm
if [[ -n $certificate_config ]]; then
  remember_control_plane
  [[ $certificate_config != *ca-signer.crt* ]] || openssl x509 -in "$pki/ca.crt" | put "$pki/ca-signer.crt" 600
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
command=("$kubeadm" upgrade "${words[@]}" --config "$work/upgrade.yaml")
if [[ -z $certificate_config ]]; then
  kubeadm_or_explain "${command[@]}"
else
  or_roll_back "${command[@]}"
  confirm "$manifests"/*.yaml
  last_act=:
  set_kubelet_config_aside # it ends the undoing, whose manifests may need the files that go now
  owned_files node "${api_folder?}" | while read -r path; do
    [[ " ${api_files[*]-} " == *" $path "* ]] || disown_file node "$path"
  done
fi
# kubeadm copies etcd's whole folder on every run, and never removes a copy.
rm -rf /etc/kubernetes/tmp/kubeadm-backup-etcd-*
