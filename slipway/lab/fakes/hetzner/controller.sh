#!/bin/sh
# A fake for Hetzner's cloud controller, its CSI driver and their sidecars. The controller initialises Nodes whose server
# Hetzner knows, and deletes those that are not Ready and whose server is gone. It makes no load balancer.
# shellcheck source=/dev/null
. /nodes-api.sh
export driver=csi-hetzner-cloud
[ "${1-}" = --cloud-provider=hcloud ] || exec /idle-controller "$@"

# server PROVIDER_ID prints the status of the fake API, whose address exists only in the lab.
server() {
  curl --silent --show-error --insecure --noproxy "*" --max-time 10 --output /dev/null --write-out '%{http_code}' \
    --header "Authorization: Bearer $HCLOUD_TOKEN" "https://@API@/v1/servers/${1#hcloud://}"
}

/idle-controller "$@" &
follow_machines server
