# shellcheck shell=bash disable=SC2154
# It needs lib/files.sh.
swap_units=(swap zramswap.service zram-config.service dphys-swapfile.service)
swap_guard=/etc/systemd/system/slipway-swap-off.service
swap_drop_in() { echo "/etc/systemd/system/$1.d/slipway-swap-off.conf"; }

swap_is_on() { (($(wc -l </proc/swaps) > 1)); }

# No swap unit and no known swap service starts. If another program turns swap on, systemd makes a swap unit for it,
# and starts what that wants: the guard, which turns it off again. The kubelet waits for the guard too.
turn_swap_off() {
  local unit
  if [[ ! -e $swap_guard ]]; then
    for unit in "${swap_units[@]}"; do
      printf '%s\n' '[Unit]' "ConditionPathExists=!$swap_guard" "Wants=${swap_guard##*/}" | put "$(swap_drop_in "$unit")" 644
    done
    printf '%s\n' '[Unit]' "Wants=${swap_guard##*/}" "After=${swap_guard##*/}" | put "$(swap_drop_in kubelet.service)" 644
    printf '%s\n' '[Unit]' 'Description=Keeps swap off for the kubelet' StartLimitIntervalSec=0 '[Service]' Type=oneshot \
      "ExecStart=/bin/sh -c 'while grep -q ^/ /proc/swaps; do swapoff --all || exit; done'" | put "$swap_guard" 644
    if swap_is_on; then systemctl daemon-reload; else reload_for_kubelet; fi
  fi
  [[ ! -e /etc/fstab ]] || sed -i -E 's/^\s*[^#[:space:]]\S*\s+\S+\s+swap(\s|$)/# slipway: &/' /etc/fstab
  swap_is_on || return 0
  waiting "for swap to be turned off"
  # A service that stops frees its zram device, without which it could not start again.
  for unit in "${swap_units[@]:1}"; do systemctl stop "$unit" 2>/dev/null || true; done
  swapoff --all || ! swap_is_on || fail "cannot turn swap off" "Free some memory, or set cluster.kubelet.config.failSwapOn to false."
  waited
}

give_swap_back() {
  local unit
  [[ -e $swap_guard ]] || grep -qs '^# slipway: ' /etc/fstab || return 0
  for unit in "${swap_units[@]}" kubelet.service; do rm -f "$(swap_drop_in "$unit")"; done
  [[ ! -e /etc/fstab ]] || sed -i 's/^# slipway: //' /etc/fstab
  rm -f "$swap_guard"
  systemctl unmask swap.target >&2 || true # as Slipway 0.1.0 left it
  systemctl daemon-reload
  systemctl start --no-block swap.target >&2 || true
  for unit in "${swap_units[@]:1}"; do
    if systemctl is-enabled --quiet "$unit" 2>/dev/null; then systemctl restart --no-block "$unit" >&2 || true; fi
  done
}

# The kubelet's unit records the node's failSwapOn.
apply_swap_setting() {
  case $(sed -n 's/^X-Slipway-Swap=//p' /etc/systemd/system/kubelet.service 2>/dev/null) in
    off) turn_swap_off ;;
    kept) give_swap_back ;;
  esac
}
