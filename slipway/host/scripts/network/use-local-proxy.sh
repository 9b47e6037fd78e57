# shellcheck shell=bash
# For a node that joined at another endpoint. It checks that the local proxy works, and with a `place` for the host
# marker, points the node's kubeconfigs to it. The kubelet follows when it next starts.
. lib/base.sh
. lib/node.sh
: "${endpoint?}" "${place?}"
exclusive

answers() { curl --silent --show-error --max-time "$(scaled 3)" --output /dev/null --cacert "$pki/ca.crt" "https://$endpoint/livez"; }
within 30 answers || fail "it does not reach the API through its local proxy" \
  "See \`journalctl -u slipway-local-proxy\` there. If the API's certificate lacks 127.0.0.1, first add that to cluster.apiServer.certSANs."
[[ -n $place ]] || exit 0

# A control plane's kubelet talks to its own API server.
files=(/etc/kubernetes/kubelet.conf)
[[ $place != control-plane* ]] || files=(/etc/kubernetes/{admin,super-admin}.conf)
for file in "${files[@]}"; do
  [[ ! -e $file ]] || sed "s|server: https://.*|server: https://$endpoint|" "$file" | put "$file" 600
done
stamp place "$place"
