# shellcheck shell=bash disable=SC2154,SC2034
# /var/lib/etcd may be a disk of its own. Started on the empty folder below it, etcd would begin an empty cluster.
# It needs lib/files.sh.
etcd_disk_mark=$state/etcd-had-a-disk
etcd_found=$state/found-in-etcd-folder
etcd_disk_check=$state/check-etcd-disk
etcd_disk_drop_in=/etc/systemd/system/kubelet.service.d/slipway-etcd-disk.conf

etcd_disk_is_missing() {
  ! mountpoint --quiet /var/lib/etcd || return 1
  findmnt --fstab --mountpoint /var/lib/etcd &>/dev/null || [[ -e $etcd_disk_mark && ! -d /var/lib/etcd/member ]]
}

mount_etcd_disk() {
  etcd_disk_is_missing || return 0
  waiting "for the disk of /var/lib/etcd"
  timeout "$(scaled 100)" mount /var/lib/etcd >&2 || timeout "$(scaled 100)" systemctl start var-lib-etcd.mount >&2 || true
  waited
  ! etcd_disk_is_missing || fail "the disk of /var/lib/etcd is not mounted" \
    "Mount it. If it is gone for good, delete its line in /etc/fstab, and $etcd_disk_mark."
}

# The kubelet's unit starts again every few seconds, and so comes up as soon as the disk is there.
guard_etcd_disk() {
  mount_etcd_disk
  install -d -m 700 "$state"
  if mountpoint --quiet /var/lib/etcd; then touch "$etcd_disk_mark" && chmod 700 /var/lib/etcd; else rm -f "$etcd_disk_mark"; fi
  {
    declare -p etcd_disk_mark && declare -f etcd_disk_is_missing
    echo '! etcd_disk_is_missing || { echo "error: the disk of /var/lib/etcd is not mounted"; exit 1; }'
  } | put "$etcd_disk_check" 600
  printf '%s\n' '[Service]' "ExecStartPre=/bin/bash $etcd_disk_check" | put "$etcd_disk_drop_in" 644
  reload_for_kubelet
}

# Before kubeadm. It refuses a folder that is not empty, and the reset before the next try must spare what is in it.
claim_etcd_folder() {
  mount_etcd_disk
  install -d -m 700 "$state"
  { ls -A /var/lib/etcd/ 2>/dev/null || true; } | put "$etcd_found" 600
  guard_etcd_disk
  [[ $(<"$etcd_found") != lost+found ]] || waive_etcd_folder
}

# The flag with which kubeadm takes a folder that is not empty. It refuses to have a check named beside `all`.
waivers=()
waive_etcd_folder() {
  local all='"ignorepreflighterrors": \[[^]]*"all"'
  [[ ${config,,} =~ $all ]] || waivers=(--ignore-preflight-errors DirAvailable--var-lib-etcd)
}

# After kubeadm. Whatever was there before, `member` is now this cluster's.
own_etcd_data() { sed -i '/^member$/d' "$etcd_found"; }

# Before a reset, which data on a disk that is not mounted would outlive.
find_etcd_data() { [[ ! -e $etcd_disk_drop_in && ! -e /etc/kubernetes/manifests/etcd.yaml ]] || mount_etcd_disk; }

erase_etcd_data() {
  local entry
  for entry in /var/lib/etcd/{*,.[!.]*}; do
    [[ $entry == */lost+found ]] || grep -qsxF -e "${entry##*/}" "$etcd_found" || rm -rf "$entry"
  done
  rm -f "$etcd_disk_drop_in" "$etcd_disk_mark"
}
