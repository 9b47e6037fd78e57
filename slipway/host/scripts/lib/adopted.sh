# shellcheck shell=bash disable=SC2154
# For hosts that ran as nodes before Slipway came. It needs lib/node.sh and lib/files.sh, and `let_go` lib/swap.sh.
before=$state/stored-before

stored_digest() {
  admin --request-timeout "$(scaled 20)s" --namespace kube-system get configmap kubeadm-config kubelet-config \
    --output 'jsonpath={.items[*].data}' | sha256sum
}

# Gives the host up while its node goes on. Nothing that the node may need is stopped or removed.
let_go() {
  local unit path
  # Once Slipway runs its kubelet, the node needs Slipway's files, and the host marker lets a stack adopt it again.
  [[ ! -e $state/units/kubelet ]] || return 0
  for unit in "$state"/units/slipway-*.timer; do
    [[ -e $unit ]] || continue
    systemctl disable --now "${unit##*/}" >&2
    for path in /etc/systemd/system/"$(basename "$unit" .timer)".{timer,service}; do disown_file node "$path"; done
    rm "$unit"
  done
  # Swap stays out of fstab, since the kubelet goes on.
  for unit in "${swap_units[@]}" kubelet.service; do rm -f "$(swap_drop_in "$unit")"; done
  rm -f "$swap_guard"
  systemctl daemon-reload
  rm -rf /opt/slipway "$before" "${state:?}"/{inventory,stamp}
}
