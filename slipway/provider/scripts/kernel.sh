# shellcheck shell=bash
. lib/base.sh
: "${keep_swap?}"
exclusive

# modprobe fails for a module that is built in. The settings below fail if it is really absent.
xargs modprobe --all </etc/modules-load.d/slipway.conf >&2 || true
sysctl --load /etc/sysctl.d/zz-slipway.conf >&2 ||
  fail "the kernel refused its settings" "Check that it has the br_netfilter module."

if ! $keep_swap; then
  if (($(wc -l </proc/swaps) > 1)); then swapoff --all; fi
  [[ ! -e /etc/fstab ]] || sed -i -E 's/^[^#][^[:space:]]*[[:space:]]+[^[:space:]]+[[:space:]]+swap[[:space:]]/# slipway: &/' /etc/fstab
  # Covers swap that fstab does not name: zram, and partitions that systemd finds by itself.
  systemctl mask --no-reload swap.target >&2
fi
