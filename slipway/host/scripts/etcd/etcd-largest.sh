# shellcheck shell=bash
# Prints the five resources that have the most objects, as `COUNT RESOURCE`.
. lib/base.sh
. lib/node.sh

etcd_client --command-timeout "$(scaled 120)s" get --prefix --keys-only / |
  awk -F/ 'NF > 3 { count[$3 ~ /\./ ? $4 "." $3 : $3]++ } END { for (name in count) print count[name], name }' |
  sort --reverse --numeric-sort | sed -n 1,5p
