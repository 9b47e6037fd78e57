# shellcheck shell=bash
# Reads paths of this host's own API server as the administrator. Each body is followed by a line with its HTTP status.
# One curl does in one connection what would take a kubectl for each path.
. lib/base.sh
. lib/node.sh
: "${paths[*]-}"

[[ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]] || fail "it runs no API server"
api_ready || fail "its API server is not ready"
login=$(mktemp /run/slipway-admin.XXXXXX)
trap 'rm -f "$login"' EXIT
for part in certificate key; do
  sed -n "s/^ *client-$part-data: //p" /etc/kubernetes/admin.conf | base64 --decode >>"$login"
done || fail "its /etc/kubernetes/admin.conf cannot be read"
# The API server indents its answers for a client that calls itself curl.
curl --silent --show-error --fail-early --globoff --max-time "$(scaled 5)" --user-agent slipway --cacert "$pki/ca.crt" \
  --cert "$login" --write-out '\nstatus=%{http_code}\n' "${paths[@]/#/$(local_server)}"
