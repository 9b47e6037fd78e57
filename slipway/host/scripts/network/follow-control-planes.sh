# shellcheck shell=bash
# Gives this node's local proxy the `servers`. Without any, as a timer runs it, it takes those that the cluster lists.
. lib/base.sh
: "${servers?}" "${config?}" "${unit?}" "${config_map?}"

# A list counts only if it names the server that gave it. So neither a control plane that is leaving, nor the old list in
# a restored backup, can leave the node without a server that answers.
published() {
  local server list
  for server in $(shuf <<<"$known"); do
    list=$(kubectl --kubeconfig /etc/kubernetes/kubelet.conf --server "https://$server" --cache-dir /run/slipway/kubectl \
      --request-timeout 5s --namespace kube-system get configmap "$config_map" --output 'jsonpath={.data.servers}') || continue
    if [[ " $list " == *" $server "* && "$list " =~ ^(([0-9]+\.){3}[0-9]+:[0-9]+\ )+$ ]]; then echo "$list" && return; fi
  done
}

is_behind() {
  [[ -e $config ]] && known=$(awk '$1 == "server" { print $3 }' "$config") && wanted=${servers:-$(published)} &&
    [[ -n $wanted && $wanted != "${known//$'\n'/ }" ]]
}

is_behind || exit 0
exclusive
is_behind || exit 0 # the script that held the lock may have brought a newer list

{
  grep -v '^ *server ' "$config"
  for server in $wanted; do echo "  server $server $server"; done
} | put "$config" 644
systemctl restart "$unit"
