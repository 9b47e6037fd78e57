# shellcheck shell=bash
# Runs at each boot of the bastion, before SSH answers. It forwards the API's port to the private load balancer, so that
# the bastion's firewall decides who reaches the API. It is also the NAT of servers without a public address.
set -euo pipefail
export PATH="$PATH:/usr/sbin:/sbin"
: "${network?}" "${address?}" "${balancer?}" "${port?}"

nat() { iptables --wait --table nat --check "$@" 2>/dev/null || iptables --wait --table nat --append "$@"; }

nat PREROUTING -d "$address" -p tcp --dport "$port" -j DNAT --to-destination "$balancer"
nat POSTROUTING -d "$balancer" -p tcp --dport "$port" -j MASQUERADE
nat POSTROUTING -s "$network" ! -d "$network" -j MASQUERADE
sysctl --quiet --write net.ipv4.ip_forward=1
