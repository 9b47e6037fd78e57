# shellcheck shell=sh
# What the fakes for cloud controllers ask of the API, from their pods.
account=/var/run/secrets/kubernetes.io/serviceaccount
taint=node.cloudprovider.kubernetes.io/uninitialized

nodes() {
  path=$1
  shift
  curl --silent --show-error --fail --max-time 10 --cacert $account/ca.crt \
    --header "Authorization: Bearer $(cat $account/token)" "$@" \
    "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/nodes$path"
}

# One Node on each line, from a Node or a list of them on standard input.
uninitialised() {
  jq --compact-output --arg taint $taint '(.items // [.])[] | select(any(.spec.taints[]?; .key == $taint))'
}

# initialise NODE PROVIDER_ID
initialise() {
  printf %s "$1" | jq --arg taint $taint --arg id "$2" '{metadata: (.metadata | {resourceVersion}),
    spec: {providerID: $id, taints: (.spec.taints | map(select(.key != $taint)))}}' |
    nodes "/$(printf %s "$1" | jq --raw-output .metadata.name)" --output /dev/null --request PATCH \
      --header 'Content-Type: application/merge-patch+json' --data-binary @-
}

# follow_machines COMMAND never ends. COMMAND prints the HTTP status with which the cloud answers for a provider id.
# Nodes whose machine exists are initialised, and those that are not Ready and whose machine is gone are deleted.
follow_machines() {
  trap exit TERM
  while true; do
    listed=$(nodes '')
    printf %s "$listed" | uninitialised | while read -r node; do
      id=$(printf %s "$node" | jq --raw-output '.spec.providerID // ""')
      [ "$("$1" "$id")" != 200 ] || initialise "$node" "$id"
    done
    printf %s "$listed" | jq --raw-output '.items[] | select(.spec.providerID)
      | select(any(.status.conditions[]?; .type == "Ready" and .status == "True") | not)
      | "\(.metadata.name) \(.spec.providerID)"' | while read -r name id; do
      [ "$("$1" "$id")" != 404 ] || nodes "/$name" --request DELETE --output /dev/null
    done
    sleep 4 &
    wait $!
  done
}
