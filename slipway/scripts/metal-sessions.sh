#!/bin/sh
# Runs beside the autoscaler, whose devices get no BGP session. Tokens reach curl on standard input.
account=/var/run/secrets/kubernetes.io/serviceaccount
nodes="https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/nodes?labelSelector=slipway/autoscaled"
call() { curl --silent --show-error --max-time 30 --header @- "$@"; }
trap exit TERM

served=
while true; do
  for id in $(echo "Authorization: Bearer $(cat $account/token)" | call --cacert $account/ca.crt "$nodes" |
    grep -o 'equinixmetal://[0-9a-f-]*' | cut -d/ -f3); do
    case $served in *"$id"*) continue ;; esac
    answer=$(echo "X-Auth-Token: $METAL_AUTH_TOKEN" | call --json '{"address_family": "ipv4"}' \
      --write-out ' %{http_code}' "https://api.equinix.com/metal/v1/devices/$id/bgp/sessions")
    case $answer in
      *' 201' | *'already has session'*) served="$served $id" && echo "The device $id has a BGP session." ;;
      *) echo "The device $id has no BGP session yet: $answer" ;;
    esac
  done
  sleep 10 &
  wait
done
