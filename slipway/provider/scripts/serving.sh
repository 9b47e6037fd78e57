# shellcheck shell=bash
# Prints the cluster's certificate authority if this host is one of its control planes, and its API is ready.
. lib/base.sh
. lib/node.sh
: "${cluster_id?}"

[[ $(cat "$state/stamp/cluster" 2>/dev/null) == "$cluster_id" ]] || fail "it is not part of this cluster"
[[ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]] || fail "it runs no control plane"
grep -qxE 'founded|joined' "$state/stamp/phase" || fail "it is joining or leaving"
api_ready || fail "its API server is not ready"
cat "$pki/ca.crt"
