#!/bin/bash
# What a cloud's image does at boot, and a fake for the pod network.
set -euo pipefail
# shellcheck source=/dev/null
. /etc/lab-device
: "${link?}" "${pods?}"

network() {
  ip -batch /etc/lab-routes
}

user_data() {
  local status=0
  [[ ! -e /var/lib/cloud/done ]] || return 0
  touch /var/lib/cloud/done
  if [[ -s /var/lib/cloud/user-data ]]; then
    chmod 700 /var/lib/cloud/user-data
    /var/lib/cloud/user-data || status=$?
  fi
  echo "$status" >/var/lib/cloud/status
  touch /var/lib/cloud/instance/boot-finished
  return "$status"
}

# Lab machines do share a link. Each answers ARP for its own pods, so no node needs to know of another.
connect_pods() {
  local own private
  own=$(kubectl --kubeconfig /etc/kubernetes/kubelet.conf get node "$HOSTNAME" --output 'jsonpath={.spec.podCIDR}') &&
    [[ -n $own ]] || return 0
  private=$(ip -json -4 address show dev "$link" | jq --raw-output '.[0].addr_info[0].local')
  ip route replace "$pods" dev "$link" src "$private"
  echo 1 >"/proc/sys/net/ipv4/conf/$link/proxy_arp"
  echo 0 >"/proc/sys/net/ipv4/neigh/$link/proxy_delay"
  iptables --wait --table nat --append POSTROUTING --source "$own" ! --destination "$pods" --jump MASQUERADE
  mkdir -p /etc/cni/net.d
  jq --null-input --arg own "$own" '{cniVersion: "0.4.0", name: "lab", plugins: [{type: "bridge", bridge: "cni0",
    isDefaultGateway: true, hairpinMode: true, ipam: {type: "host-local", subnet: $own}}]}' >/run/lab.conflist
  cp /run/lab.conflist /etc/cni/net.d/10-lab.conflist
}

pod_network() {
  while [[ -n $pods ]]; do
    if [[ -e /etc/kubernetes/kubelet.conf && ! (-e /run/lab.conflist && -e /etc/cni/net.d/10-lab.conflist) ]]; then
      connect_pods
    fi
    sleep 3
  done
}

"$1"
