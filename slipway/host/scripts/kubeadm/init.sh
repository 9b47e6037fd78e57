# shellcheck shell=bash
# Starts the cluster. With `archive` it starts from a backup, and otherwise empty.
. lib/base.sh
. lib/node.sh
. lib/files.sh
. lib/swap.sh
. lib/etcd.sh
. lib/etcd-disk.sh
. lib/network/network-managers.sh
: "${version?}" "${config?}" "${encryption?}" "${archive?}" "${name?}" "${address?}" "${restored?}" "${endpoint?}"
exclusive

# It is not encrypted, and the next try sends it again.
discard_archive() { [[ -z $archive ]] || rm -f "$state/etcd.db" "$archive"; }
last_act=discard_archive

# A snapshot of a full database brings its alarm along, and kubeadm could then write nothing.
keep_etcd_writable() {
  exec &>/dev/null 8>&- 9>&-
  while kill -0 $$; do
    (etcd_is_full && etcd_compact && etcd_defragment && etcd_client alarm disarm) || true
    sleep 1
  done
}

activate "$version"
apply_swap_setting
claim_etcd_folder
install -d -m 700 /etc/kubernetes/encryption
printf %s "$config" >"$work/kubeadm.yaml"
if [[ -z $archive ]]; then
  printf %s "$encryption" | put /etc/kubernetes/encryption/config.json 600
else
  [[ ! -e /var/lib/etcd/member ]] || fail "/var/lib/etcd holds the data of another etcd" "Move /var/lib/etcd/member away."
  waive_etcd_folder
  tar --extract --gzip --file "$archive" --directory /etc/kubernetes pki encryption
  # If the archive's CA was rotated out, an API server that has survived has another.
  if curl --silent --max-time "$(scaled 5)" --output /dev/null --cacert "$pki/ca.crt" ${authorities:+--insecure} "https://$endpoint/livez"; then
    fail "an API server of this archive's cluster still answers at $endpoint" "Turn it off, or give this stack another endpoint."
  fi
  tar --extract --gzip --file "$archive" --directory "$state" etcd.db
  rm -rf /var/lib/etcd/restored
  # Kubelets that outlived the cluster have seen later revisions. The bump makes every watcher start again.
  # Before etcd 3.6 the image may have only etcdctl, which then still restores.
  "$(command -v etcdutl || command -v etcdctl)" snapshot restore "$state/etcd.db" --data-dir /var/lib/etcd/restored \
    --name "$name" --initial-cluster "$name=https://$address:2380" --initial-advertise-peer-urls "https://$address:2380" \
    --bump-revision 1000000000 --mark-compacted >&2
  mv /var/lib/etcd/restored/member /var/lib/etcd/
  rmdir /var/lib/etcd/restored
  chmod 700 /var/lib/etcd
  discard_archive
  keep_etcd_writable &
fi

[[ -z ${authorities:-} ]] || base64 --decode <<<"$authorities" | tar --extract --directory /etc/kubernetes
[[ $config != *ca-signer.crt* ]] || openssl x509 -in "$pki/ca.crt" | put "$pki/ca-signer.crt" 600
kubeadm_or_explain kubeadm init --config "$work/kubeadm.yaml" --skip-token-print "${waivers[@]}"
own_etcd_data
chmod 600 /var/lib/kubelet/config.yaml
keep_virtual_address
stamp restored "$restored"
stamp phase founded
