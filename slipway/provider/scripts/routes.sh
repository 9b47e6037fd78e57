# shellcheck shell=bash
# Installed as a unit for the routed network. Pods keep their addresses among themselves, and hide them outside.
. lib/base.sh
: "${node_cidr?}" "${pod_cidr?}"

add() { iptables --wait --table "$1" --append "${@:2}" --match comment --comment slipway-routed; }

for table in nat filter; do
  iptables-save --table "$table" | sed -n '/--comment slipway-routed/s/^-A/-D/p' | xargs -r -L 1 iptables --wait --table "$table"
done
[[ ${1:-} != stop ]] || exit 0
add nat POSTROUTING --source "$node_cidr" ! --destination "$pod_cidr" --jump MASQUERADE
# Docker and some distributions make DROP the policy for forwarding.
add filter FORWARD --source "$pod_cidr" --jump ACCEPT
add filter FORWARD --destination "$pod_cidr" --jump ACCEPT
# A Node that was registered anew has a new part of the pod network, and the bridge plugin will not readdress.
if ip link show cni0 &>/dev/null && [[ -z $(ip -o -4 address show dev cni0 to "$node_cidr") ]]; then
  ip link delete cni0
fi
