# shellcheck shell=bash
# Prints the cluster's certificate authority if this host is one of its control planes, and its API is ready.
# A last line says if etcd is full.
. lib/base.sh
. lib/node.sh
. lib/etcd.sh
: "${cluster_id?}"

[[ $(cat "$state/stamp/cluster" 2>/dev/null) == "$cluster_id" ]] || fail "it is not part of this cluster"
[[ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]] || fail "it runs no control plane"
grep -qxE 'founded|joined' "$state/stamp/phase" || fail "it is joining or leaving"

# etcd's peer port lists the members even when there is no quorum.
why_not() {
  local ask=(curl --silent --max-time "$(scaled 2)" --cacert "$pki/etcd/ca.crt" --cert "$pki/etcd/peer.crt" --key "$pki/etcd/peer.key")
  local own silent peer
  own=$(sed -n 's/.*--initial-advertise-peer-urls=//p' /etc/kubernetes/manifests/etcd.yaml)
  [[ $("${ask[@]}" https://127.0.0.1:2379/metrics) == *$'\netcd_server_has_leader 0'* ]] || return 0
  silent=$(
    for peer in $("${ask[@]}" "$own/members" | grep -oP '"peerURLs":\["\K[^"]+'); do
      "${ask[@]}" --output /dev/null "$peer/version" || echo "${peer#*://}" &
    done | sort | xargs
  )
  echo ", because its etcd member has no quorum${silent:+, and cannot reach ${silent// / or }}"
}

api_ready || fail "its API server is not ready$(why_not 2>/dev/null)"
cat "$pki/ca.crt"
! etcd_is_full || echo "etcd is full"
