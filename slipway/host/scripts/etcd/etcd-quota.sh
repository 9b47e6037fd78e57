# shellcheck shell=bash
# Restarts this member with a larger quota. `pulumi up` cannot, because it first stores the setting in etcd.
. lib/base.sh
. lib/node.sh
. lib/etcd.sh
: "${bytes?}"
exclusive

has_quota() {
  etcd_page /metrics | awk -v wanted="$bytes" '$1 == "etcd_server_quota_backend_bytes" && $2 == wanted + 0 { found = 1 } END { exit !found }' &&
    etcd_client get health
}

# The kubelet would start a pod from a temporary file among the manifests.
next=/etc/kubernetes/etcd.yaml.next
sed -e '/^ *- --quota-backend-bytes=/d' -e "s/^\( *- \)etcd$/&\n\1--quota-backend-bytes=$bytes/" \
  /etc/kubernetes/manifests/etcd.yaml | put "$next" 600
mv -f "$next" /etc/kubernetes/manifests/etcd.yaml
waiting "for etcd to restart"
within 240 has_quota >&2 || { crashes >&2 && fail "its etcd member has not come back with the new quota" "See \`slipway status\`."; }
