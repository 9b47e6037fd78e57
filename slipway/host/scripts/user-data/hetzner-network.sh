# shellcheck shell=bash
# Installed as a unit on Hetzner's servers. The private interface may come after the first boot has begun, stay down,
# or get another name with a new kernel. So it is known only by its address, or else by its MAC address.
# It does without lib/base.sh, because user data must be small.
set -uo pipefail
export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
: "${network?}" "${gateway?}" "${mtu?}" "${public?}" "${metadata_url?}" "${saved?}" "${resolv_conf?}" "${resolvers[*]-}"

interface() { ip -o -4 address show up to "$network" | awk '{ print $2; exit }'; }
is_configured() { [[ -n $(interface) && -n $(ip -4 route show root "$network") ]]; }

# A server without a public address reaches the metadata service only through this interface, so the answer is kept.
describe() {
  local answer
  answer=$(curl --silent --fail --noproxy '*' --max-time 5 "$metadata_url") || return 0 # not scaled: a unit runs it
  [[ $answer != *mac_address* ]] || echo "$answer" >"$saved"
}
described() { sed -nE "s/^[- ]*$1: *[\"']?([^\"' ]+).*/\1/p" "$saved" 2>/dev/null | head -n 1; }

configure() {
  local mac name
  describe
  mac=$(described mac_address)
  name=$(ip -o link | grep -iF "link/ether ${mac:-unknown} " | awk -F '[:@] ?' '{ print $2; exit }')
  [[ -n $name ]] || return
  echo "Setting up $name, which the system has left without its address."
  ip link set dev "$name" mtu "$mtu" up
  ip address replace "$(described ip)/32" dev "$name"
  ip route replace "$gateway" dev "$name" scope link
  ip route replace "$network" via "$gateway" dev "$name"
}

# Hetzner's DHCP names neither a router nor a name server on a private network.
reach_internet() {
  [[ -n $(ip -4 route show default) ]] || ip route add default via "$gateway" dev "$(interface)"
  if systemctl is-active --quiet systemd-resolved; then
    [[ $(resolvectl dns) == *[0-9].[0-9]* ]] || resolvectl dns "$(interface)" "${resolvers[@]}"
  elif ! grep -qs '^nameserver [0-9]*\.' "$resolv_conf"; then
    printf 'nameserver %s\n' "${resolvers[@]}" >>"$resolv_conf"
  fi
}

# The system's own DHCP client gets the first ten seconds.
try=0
until is_configured; do
  if ((++try > 120)); then
    echo "This server has no address in $network. Check in Hetzner's console that it is attached to the network." >&2
    exit 1
  fi
  ((try <= 10)) || ! configure || ! is_configured || break
  sleep 1
done
[[ -s $saved ]] || describe
$public || reach_internet

# A restart of the system's network manager removes what it did not set up itself.
while [[ ${1:-} == keep ]] && sleep 5; do
  is_configured || exit 1
  $public || reach_internet
done
