#!/bin/sh
# A fake for Metal's cloud controller. It initialises Nodes whose device Metal knows, and deletes those that are not
# Ready and whose device is gone.
# shellcheck source=/dev/null
. /nodes-api.sh
config=/etc/cloud-sa/cloud-sa.json

# device PROVIDER_ID prints the API's status.
device() {
  curl --silent --show-error --output /dev/null --write-out '%{http_code}' \
    --header "X-Auth-Token: $(jq --raw-output .apiKey $config)" "https://api.equinix.com/metal/v1/devices/${1#equinixmetal://}"
}

follow_machines device
