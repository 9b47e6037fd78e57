#!/bin/sh
# A fake for Metal's cloud controller. It initialises Nodes whose device Metal knows, and deletes those that are not
# Ready and whose device is gone.
# shellcheck source=/dev/null
. /nodes-api.sh
config=/etc/cloud-sa/cloud-sa.json
trap exit TERM

# device PROVIDER_ID prints the API's status.
device() {
  curl --silent --show-error --output /dev/null --write-out '%{http_code}' \
    --header "X-Auth-Token: $(jq --raw-output .apiKey $config)" "https://api.equinix.com/metal/v1/devices/${1#equinixmetal://}"
}

while true; do
  listed=$(nodes '')
  printf %s "$listed" | uninitialised | while read -r node; do
    id=$(printf %s "$node" | jq --raw-output '.spec.providerID // ""')
    [ "$(device "$id")" != 200 ] || initialise "$node" "$id"
  done
  printf %s "$listed" | jq --raw-output '.items[] | select(.spec.providerID)
    | select(any(.status.conditions[]?; .type == "Ready" and .status == "True") | not)
    | "\(.metadata.name) \(.spec.providerID)"' | while read -r name id; do
    [ "$(device "$id")" != 404 ] || nodes "/$name" --request DELETE --output /dev/null
  done
  sleep 4 &
  wait
done
