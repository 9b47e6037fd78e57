# shellcheck shell=bash
# Installed as a unit for the routed network of a dual-stack cluster: what routes.sh does for IPv4.
. lib/base.sh
: "${node_cidr?}" "${pod_cidr?}"

rules=(
  "nat POSTROUTING --source $node_cidr ! --destination $pod_cidr --jump MASQUERADE"
  "filter FORWARD --source $pod_cidr --jump ACCEPT"
  "filter FORWARD --destination $pod_cidr --jump ACCEPT"
)
for table in nat filter; do
  ip6tables-save --table "$table" | sed -n '/--comment slipway-routed/s/^-A/-D/p' | xargs -r -L 1 ip6tables --wait --table "$table"
done
if [[ ${1:-} == stop ]]; then
  # BIRD leaves its routes behind, and is stopped first when the node leaves.
  systemctl is-active --quiet bird || ip -6 route flush proto bird
  exit 0
fi
for rule in "${rules[@]}"; do
  read -ra words <<<"$rule"
  ip6tables --wait --table "${words[0]}" --append "${words[@]:1}" --match comment --comment slipway-routed
done
