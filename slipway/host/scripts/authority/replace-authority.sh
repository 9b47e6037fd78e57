# shellcheck shell=bash
# Gives the cluster's CA to a worker that has missed its rotation. The kubelet's certificates go first, so that the next
# run finds them missing if this one ends before bootstrap-kubelet.sh.
. lib/base.sh
. lib/authority.sh
: "${authority?}"
exclusive

systemctl stop kubelet
rm -f /var/lib/kubelet/pki/kubelet-{client,server}-*.pem
flush
printf %s "$authority" >"$work/ca.crt"
with_trust /etc/kubernetes/kubelet.conf "$work/ca.crt" | overwrite /etc/kubernetes/kubelet.conf
trust_only "$pki/ca.crt" "$authority"
