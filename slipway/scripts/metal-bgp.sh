#!/bin/sh
# Readies the Nodes that $SLIPWAY_NODES selects for BGP, as they appear. Secrets reach curl on standard input.
# With $METAL_AUTH_TOKEN it opens their devices' sessions. Each line of $SLIPWAY_OBJECTS is a path in the cluster's
# API and the object to apply there, with @NODE@, @UID@, @ROUTER@ and @SOURCE@ for what differs between Nodes.
account=${SLIPWAY_ACCOUNT:-/var/run/secrets/kubernetes.io/serviceaccount}
trap exit TERM

call() { curl --silent --show-error --max-time 30 --config - "$@"; }

metal() {
  path=$1
  shift
  echo "header = \"X-Auth-Token: $METAL_AUTH_TOKEN\"" | call "$@" "https://api.equinix.com/metal/v1/devices/$path"
}

# cluster PATH [BODY]
cluster() {
  {
    echo "header = \"Authorization: Bearer $(cat "$account/token")\""
    if [ -n "$2" ]; then
      printf '%s\n' 'request = PATCH' 'header = "Content-Type: application/apply-patch+yaml"' "data-raw = $2"
    fi
  } | call --fail-with-body --cacert "$account/ca.crt" "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT$1"
}

# Prints each one's name, uid and device.
nodes() {
  cluster "/api/v1/nodes?pretty=false&labelSelector=$SLIPWAY_NODES" |
    grep -oE '"metadata":\{"name":"[^"]*","uid":"[^"]*"|"providerID":"equinixmetal://[0-9a-f-]*"' |
    awk -F '"' '$2 == "metadata" { node = $6 " " $10; next } { sub(".*/", "", $4); print node, $4 }'
}

first_address() { printf %s "$neighbours" | grep -oE "\"$1\":\\[?\"[0-9.]+\"" | head -n 1 | cut -d '"' -f 4; }

ready() {
  if [ -n "$METAL_AUTH_TOKEN" ]; then
    answer=$(metal "$device/bgp/sessions" --json '{"address_family": "ipv4"}' --write-out ' %{http_code}')
    case $answer in *' 201' | *'already has session'*) ;; *) return 1 ;; esac
    answer=$(metal "$device/bgp/neighbors" --fail 2>&1) || return
    neighbours=$(printf %s "$answer" | tr -d ' \n')
    answer="Metal lists no IPv4 router"
    router=$(first_address peer_ips) source=$(first_address customer_ip)
    [ -n "$router" ] || return
  fi
  answer=$(printf '%s\n' "$SLIPWAY_OBJECTS" |
    sed "s/@NODE@/$name/g; s/@UID@/$uid/g; s/@ROUTER@/$router/g; s/@SOURCE@/$source/g" |
    while read -r path body; do
      [ -z "$path" ] || cluster "$path?fieldManager=slipway-bgp&force=true" "$body" 2>&1 || exit
    done)
}

served=
while true; do
  for node in $(nodes | tr ' ' ,); do
    name=${node%%,*} device=${node##*,} uid=${node#*,}
    uid=${uid%,*}
    case $served in *"$uid"*) continue ;; esac
    if ready; then
      served="$served $uid"
      echo "$name is ready for BGP."
    else
      echo "$name is not ready for BGP yet: $answer"
    fi
  done
  sleep 10 &
  wait
done
