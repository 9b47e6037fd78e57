# shellcheck shell=bash
. lib/base.sh
. lib/node.sh
. lib/files.sh
. lib/swap.sh
. lib/etcd-disk.sh
. lib/network/network-managers.sh
: "${version?}" "${config?}" "${discovery?}" "${authorities?}"
exclusive

# A control plane's kubelet asks its own API server for a certificate before that is up, and then pauses for 10 s.
hasten_bootstrap() {
  exec 6> >(
    exec &>/dev/null 7>&- 8>&- 9>&-
    until api_ready; do read -rt 0.5 || (($? > 128)) || exit; done
    [[ -e /var/lib/kubelet/pki/kubelet-client-current.pem ]] || systemctl try-restart kubelet
  )
}

activate "$version"
apply_swap_setting
printf %s "$config" >"$work/kubeadm.yaml"
printf %s "$discovery" | put /run/slipway/discovery.conf 600
if [[ -n $authorities ]]; then
  claim_etcd_folder
  install -d -m 700 /etc/kubernetes/encryption
  printf %s "$authorities" | base64 --decode | tar --extract --directory /etc/kubernetes
  [[ ! -v signer ]] || openssl x509 -in "$pki/ca.crt" | put "$pki/ca-signer.crt" 600
  flush
  keep_flushing
  hasten_bootstrap
else
  # A former control plane must not bring the cluster's keys to where workloads run.
  rm -rf "${state:?}"/{snapshots,outgoing,uploaded.age,restore.tar.gz,etcd.db,etcd-before-restore-*,archive.*}
fi

kubeadm_or_explain kubeadm join --config "$work/kubeadm.yaml" "${waivers[@]}"
if [[ -n $authorities ]]; then
  own_etcd_data
  keep_virtual_address
fi
chmod 600 /var/lib/kubelet/config.yaml
rm /run/slipway/discovery.conf
stamp phase joined
