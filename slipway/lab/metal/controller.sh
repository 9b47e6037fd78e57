#!/bin/sh
# A stand-in for Metal's cloud controller. It only initialises Nodes whose device Metal knows.
account=/var/run/secrets/kubernetes.io/serviceaccount
config=/etc/cloud-sa/cloud-sa.json
taint=node.cloudprovider.kubernetes.io/uninitialized
trap exit TERM

nodes() {
  path=$1
  shift
  curl --silent --show-error --fail --max-time 10 --cacert $account/ca.crt \
    --header "Authorization: Bearer $(cat $account/token)" "$@" \
    "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/api/v1/nodes$path"
}

while true; do
  nodes '' | jq --compact-output --arg taint $taint '.items[] | select(any(.spec.taints[]?; .key == $taint))' |
    while read -r node; do
      id=$(printf %s "$node" | jq --raw-output '.spec.providerID // "" | ltrimstr("equinixmetal://")')
      curl --silent --show-error --fail --output /dev/null --header "X-Auth-Token: $(jq --raw-output .apiKey $config)" \
        "https://api.equinix.com/metal/v1/devices/$id" || continue
      printf %s "$node" | jq --arg taint $taint \
        '{metadata: (.metadata | {resourceVersion}), spec: {taints: (.spec.taints | map(select(.key != $taint)))}}' |
        nodes "/$(printf %s "$node" | jq --raw-output .metadata.name)" --output /dev/null --request PATCH \
          --header 'Content-Type: application/merge-patch+json' --data-binary @-
    done
  sleep 4 &
  wait
done
