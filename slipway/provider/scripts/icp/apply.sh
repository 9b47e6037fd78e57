# shellcheck shell=bash
# Creates or updates objects in the cluster.
. lib/icp.sh
. lib/icp-members.sh
. lib/icp-installer.sh
: "${objects:?}"

apply() { printf '%s\n' "$objects" | kubectl apply --filename=-; }

wanted=$(printf %s "$objects" | digest)
[[ $(stamped objects) != "$wanted" ]] || exit 0
find_api
quietly "the cluster rejects the objects" apply
stamp objects "$wanted"
