# shellcheck shell=bash
# Makes these the only keys that log in as the VM's user, besides that of ICP's installer.
# It runs over SSH and at an instance's first boot. The latter must be short, so it does without lib/base.sh.
set -euo pipefail
[[ ${1:-} != slipway-output-begins ]] || echo "$1"
: "${user:?}" "${keys:?}"

file=$(getent passwd "$user" | cut -d: -f6)/.ssh/authorized_keys
install -m 600 -o "$user" /dev/null "$file.slipway-new"
{
  printf '%s\n' "${keys[@]}"
  grep -s ' slipway-icp$' "$file" || true
} >"$file.slipway-new"
sync "$file.slipway-new"
mv -f "$file.slipway-new" "$file"
! command -v restorecon >/dev/null || restorecon "$file"
