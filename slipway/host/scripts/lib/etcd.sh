# shellcheck shell=bash disable=SC2154
# Asks and maintains this host's etcd member. It needs lib/node.sh.

etcd_page() {
  curl --silent --max-time "$(scaled 2)" --cacert "$pki/etcd/ca.crt" --cert "$pki/etcd/healthcheck-client.crt" \
    --key "$pki/etcd/healthcheck-client.key" "https://127.0.0.1:2379$1"
}

etcd_is_full() { [[ $(etcd_page '/health?serializable=true') == *NOSPACE* ]]; }

# Prints what etcd_facts.py reads, within seconds also if this member or others hang.
etcd_facts() (
  ask() { etcd_client --command-timeout "$(scaled 3)s" --write-out json "$@" || true; }
  echo "etcd.status=$(ask endpoint status)" &
  echo "etcd.members=$(ask member list)" &
  echo "etcd.health=$(ask endpoint health --cluster)" &
  echo "etcd.quota=$(etcd_page /metrics | sed -n 's/^etcd_server_quota_backend_bytes //p')" &
  wait
) 2>/dev/null

# Drops all but the newest revision of each key. Controllers that watch from an older one list again.
etcd_compact() {
  local revision said
  revision=$(etcd_client endpoint status --write-out json | grep -oP '"revision": *\K\d+')
  said=$(etcd_client --command-timeout "$(scaled 600)s" compaction --physical "$revision" 2>&1) ||
    [[ $said == *'has been compacted'* ]] || fail "etcd cannot drop its history: ${said##*$'\n'}"
}

etcd_defragment() { etcd_client --command-timeout "$(scaled 900)s" defrag >&2; }
