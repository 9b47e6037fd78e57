# shellcheck shell=bash
# Restarts this host's API server with other keys for Secrets. If it does not come up, it gets the old ones back.
. lib/base.sh
. lib/node.sh
. lib/containerd/containers.sh
: "${config?}"
exclusive

file=/etc/kubernetes/encryption/config.json
cp -a "$file" "$work/earlier"
printf %s "$config" | put "$file.next" 600
# A backup reads the keys after its snapshot, so none may go between the two. Ours is the lock of those made by hand.
etcd_client lock /slipway/backup -- mv -f "$file.next" "$file" >&2
persist "${file%/*}"
if ! restart_component kube-apiserver >&2; then
  crashes >&2
  put "$file" 600 <"$work/earlier"
  restart_component kube-apiserver >&2 || true
  fail "its API server did not come up with the new keys, and has the old ones again" "See the logs in /var/log/pods on the host."
fi
