# shellcheck shell=bash
# Installed on every host, for one that was unreachable when its node was removed.
. lib/base.sh
. lib/reset.sh
[[ ${1:-} == --yes ]] || fail "this erases Kubernetes and any etcd data from this host" "To do that, add --yes."
exclusive

reset_node
release_host
