#!/bin/sh
# A fake for Azure's node manager. It only initialises its own Node, with the id from the lab's metadata service.
# shellcheck source=/dev/null
. /nodes-api.sh
trap exit TERM

provider_id() {
  curl --silent --show-error --fail --max-time 10 --header Metadata:true \
    'http://169.254.169.254/metadata/instance/compute?api-version=2021-02-01' |
    jq --raw-output '.resourceId | split("/") | .[4] |= ascii_downcase | "azure://" + join("/")' | grep .
}

while true; do
  if node=$(nodes "/$KUBE_NODE_NAME"); then
    [ -n "$(printf %s "$node" | uninitialised)" ] || break
    id=$(provider_id) && initialise "$node" "$id"
  fi
  sleep 2
done
sleep infinity &
wait
