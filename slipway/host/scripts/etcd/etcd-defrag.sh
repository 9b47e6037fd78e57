# shellcheck shell=bash
# Rewrites this member's database without its free pages. With `compact`, all members first drop their history.
. lib/base.sh
. lib/node.sh
. lib/etcd.sh
: "${compact?}" "${needed_bytes?}"
exclusive

# etcd stops if the disk fills while it writes the new file beside the old one.
free=$(df --block-size 1 --output=avail /var/lib/etcd | tail -n 1)
((free > needed_bytes)) ||
  fail "its disk has $((free >> 20)) MiB free, and the new database needs $((needed_bytes >> 20)) MiB" "Free space in /var/lib/etcd."
! $compact || etcd_compact
etcd_defragment
within 60 etcd_client get health >&2 || fail "its etcd member has not come back" "See \`slipway status\`."
