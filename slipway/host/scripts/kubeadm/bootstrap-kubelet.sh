# shellcheck shell=bash
# Gets the kubelet a new client certificate with a join token. Its Node and its pods stay.
. lib/base.sh
: "${discovery?}"
exclusive

bootstrap=/etc/kubernetes/bootstrap-kubelet.conf
certificate=/var/lib/kubelet/pki/kubelet-client-current.pem
# The kubelet writes this file anew, with the server that it bootstrapped through.
cp -a /etc/kubernetes/kubelet.conf "$work/kubelet.conf"
conclude() { rm -f "$bootstrap" && put /etc/kubernetes/kubelet.conf 600 <"$work/kubelet.conf"; }
last_act=conclude

systemctl stop kubelet
rm -f "$certificate"
printf %s "$discovery" | put "$bootstrap" 600
systemctl start kubelet
waiting "for the kubelet's new certificate"
within 120 test -s "$certificate" || fail "its kubelet got no certificate: $(last_words kubelet)" "See \`journalctl -u kubelet\` there."
