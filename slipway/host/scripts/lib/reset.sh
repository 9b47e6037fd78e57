# shellcheck shell=bash disable=SC2154
. lib/node.sh
. lib/files.sh
. lib/inventory/base.sh
. lib/undo.sh
. lib/swap.sh
. lib/etcd-disk.sh
. lib/network/firewall.sh
. lib/network/clear-network.sh

stop_own_units() {
  local unit
  for unit in "$state"/units/*; do
    [[ -e $unit ]] || continue
    systemctl disable --now "${unit##*/}" >&2 || true
    rm -f "$unit"
  done
}

# Undoes own-etcd-folder.sh.
disown_etcd_folder() {
  local folder=/var/lib/etcd/
  [[ -d $copies$folder ]] || return 0
  [[ ! -d $folder ]] || chown root:root "$folder"
  rmdir "$copies$folder"
}

# Undoes a join and keeps the preparation. The caller has already taken the node out of etcd.
reset_node() {
  find_etcd_data
  # From here on the host is not a member, whatever interrupts us.
  [[ $(cat "$state/stamp/phase" 2>/dev/null) != joined ]] || stamp phase joining
  forget_undo
  note_pod_networks
  stop_own_units
  # Without credentials, kubeadm does not wait for an API that may be gone.
  rm -f /etc/kubernetes/*.conf
  if command -v kubeadm >/dev/null; then
    timeout "$(scaled 600)" kubeadm reset --force --cleanup-tmp-dir --skip-phases remove-etcd-member \
      --cri-socket unix:///run/containerd/containerd.sock >&2
  fi
  clear_network
  erase_etcd_data
  disown_etcd_folder
  rm -rf --one-file-system /etc/kubernetes/{encryption,manifests,pki,tmp} /var/log/{pods,containers}/*
  disown_all node
  remove_listed node
  flush
  rm -rf "$state"/pending "$state"/stamp/{place,applied,restored,phase}
}

# Gives the host up. Packages and images stay, since others may use them.
release_host() {
  remove_firewall_rules
  clear_router_routes
  if [[ -e /opt/slipway/bin/block-metadata ]]; then
    systemctl disable --now slipway-block-metadata >&2 || true
    /opt/slipway/bin/block-metadata remove || true
  fi
  disown_all host
  find /usr/local/bin -maxdepth 1 -lname '/opt/slipway/*' -delete
  systemctl unmask swap.target >&2 || true
  give_swap_back
  remove_listed host
  ! systemctl is-active --quiet NetworkManager || systemctl reload NetworkManager >&2 || true
  systemctl try-restart containerd || true
  rm -rf /opt/slipway
  # The host marker goes last, and atomically. A partial one would name a cluster, but lack the claim that releases it.
  if [[ -d $state/stamp ]]; then
    find "$state" -mindepth 1 -maxdepth 1 ! -name stamp -exec rm -rf {} +
    mv "$state/stamp" "$state/given-up"
  fi
  rm -rf "$state"
  flush
}
