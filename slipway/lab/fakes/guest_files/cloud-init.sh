#!/bin/bash
# A fake for `cloud-init status [--wait]`.
set -euo pipefail
if [[ ${1-} != status ]]; then
  echo "the fake for cloud-init has only 'status'" >&2
  exit 1
fi
until [[ -e /var/lib/cloud/instance/boot-finished ]]; do
  [[ " $* " == *" --wait "* ]] || exec echo "status: running"
  sleep 0.5
done
[[ $(</var/lib/cloud/status) != 0 ]] || exec echo "status: done"
echo "status: error"
exit 1
