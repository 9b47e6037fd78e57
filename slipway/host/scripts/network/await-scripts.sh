# shellcheck shell=bash
# Waits for any script that still runs. A member then offers to hold the virtual address again, in case a run was
# interrupted while it stood aside.
. lib/base.sh

[[ ! -e /run/slipway/lock ]] || await_lock /run/slipway/lock true
grep -qsx joined "$state/stamp/phase" || exit 0
for holder in keepalived slipway-announce; do
  [[ ! -e $state/units/$holder ]] || systemctl start "$holder"
done
