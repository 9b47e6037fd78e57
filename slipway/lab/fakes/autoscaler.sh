#!/bin/sh
# A fake for the cluster autoscaler. It adds and removes no node. It answers its probe, and reports its node groups as
# the real one does, but only while it could work: on Azure with a token from the metadata service, on Metal while
# every Node is in one of its groups or has the label that it ignores, and on Hetzner with user data for each group.
# shellcheck source=/dev/null
. /nodes-api.sh
: "${account?}"
trap exit TERM
httpd -p 8085 -h /www

groups=
for flag; do
  case $flag in
    --cloud-provider=*) provider=${flag#*=} ;;
    --nodes=*) groups="$groups ${flag#*=}" ;;
  esac
done
groups=$(echo "$groups" | jq --raw-input '[split(" ")[] | select(. != "") | split(":")
  | {name: .[-1], health: {status: "Healthy", minSize: (.[0] | tonumber), maxSize: (.[1] | tonumber)}}]')

can_work() {
  case $provider in
    azure)
      curl --silent --show-error --fail --max-time 5 --output /dev/null --header Metadata:true \
        'http://169.254.169.254/metadata/identity/oauth2/token?api-version=2018-02-01&resource=https://management.azure.com'
      ;;
    equinixmetal)
      nodes '' | jq --exit-status --argjson groups "$groups" --arg ignored "$METAL_CONTROLLER_NODE_IDENTIFIER_LABEL" \
        'all(.items[].metadata.labels; has($ignored) or (.pool as $pool | any($groups[]; .name == $pool)))' >/dev/null
      ;;
    hetzner)
      jq --exit-status --argjson groups "$groups" 'all(.nodeConfigs[$groups[].name]; .cloudInit)' \
        "$HCLOUD_CLUSTER_CONFIG_FILE" >/dev/null
      ;;
  esac
}

# report STATUS GROUPS
report() {
  body=$(jq --null-input --arg status "$1" --argjson groups "$2" --arg now "$(date -u '+%F %T +0000 UTC')" '{
    metadata: {name: "cluster-autoscaler-status", annotations: {"cluster-autoscaler.kubernetes.io/last-updated": $now}},
    data: {status: ({time: $now, autoscalerStatus: $status, nodeGroups: $groups} | tojson)}}')
  send PUT /cluster-autoscaler-status 2>/dev/null || send POST ''
}

send() {
  curl --silent --show-error --fail --max-time 10 --output /dev/null --cacert "$account/ca.crt" --request "$1" \
    --header "Authorization: Bearer $(cat "$account/token")" --json "$body" \
    "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/kube-system/configmaps$2"
}

report Initializing '[]'
while true; do
  if can_work; then report Running "$groups"; else echo "The real autoscaler could not scale now."; fi
  sleep 10 &
  wait
done
