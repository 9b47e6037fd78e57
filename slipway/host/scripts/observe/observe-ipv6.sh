# shellcheck shell=bash
# Prints an interface's lasting IPv6 addresses, the interfaces that rely on router advertisements, and what BIRD can do.
# Changes nothing.
. lib/base.sh
: "${interface?}"

[[ -d /proc/sys/net/ipv6 ]] || exit 0
ip -o -6 address show dev "$interface" scope global -temporary -deprecated -dadfailed |
  while read -r _ _ _ address flags; do echo "address ${address%/*} $flags"; done
for name in $({ echo "dev $interface" && ip -6 route show proto ra; } | grep -o 'dev [^ ]*' | cut -d' ' -f2 | sort -u); do
  [[ $(<"/proc/sys/net/ipv6/conf/$name/accept_ra") == 0 ]] || echo "listening $name"
done
if command -v bird >/dev/null; then
  bird --version 2>&1 | sed -n 's/^BIRD version /bird /p'
  routes=$(birdc show route primary protocol neighbours_ipv6 2>/dev/null || true)
  [[ $routes != *'[neighbours_ipv6 '* ]] || echo ripng
fi
