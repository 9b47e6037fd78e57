# shellcheck shell=bash
# Installed on control planes and run by a timer on each. The first to find the newest archive old makes the next.
. lib/base.sh
. lib/archive.sh
. lib/etcd.sh
. lib/s3.sh
: "${recipients[*]-}" "${interval?}" "${keep?}"

if [[ ${1:-} != --locked ]] && etcd_is_full; then
  # A full database grants no lock, so the leader alone goes on.
  [[ $(etcd_page /metrics) == *$'\netcd_server_is_leader 1'* ]] || exit 0
elif [[ ${1:-} != --locked ]]; then
  etcd_client lock /slipway/backup -- "$0" --locked
  exit
fi

newest=$(archives | tail -n 1)
due=$(date -u -d "-$interval seconds" +%Y%m%dT%H%M%SZ)
# A rotation of the CAs outdates every archive, once it has ended.
is_outdated() { [[ ! -e $pki/next-keys && $newest < $(date -u -r "$pki/ca.crt" +%Y%m%dT%H%M%SZ) ]]; }
[[ $newest < $due ]] || is_outdated || exit 0

file=$state/scheduled.age
trap 'rm -f "$file"' EXIT
name=$(date -u +%Y%m%dT%H%M%SZ)-$cluster_id.tar.gz.age
write_archive | age --recipients-file <(printf '%s\n' "${recipients[@]}") >"$file"
s3 PUT "/$prefix/$name" '' "$file"
stored=$(archives)
[[ $stored == *"$name"* ]] || fail "$endpoint/$bucket took $name, and does not list it" "Check backup.s3."
head -n "-$keep" <<<"$stored" | while read -r old; do
  s3 DELETE "/$prefix/$old" ''
done
