# shellcheck shell=bash
# Installed as a unit on a cloud's nodes. It keeps pods from the metadata service, which has the machine's user data and
# identity. The host's own packets are not forwarded, so they pass.
# The mangle table comes after a Service's address translation, and before any pod network's rule that accepts.
# It does without lib/base.sh, because user data must be small.
set -euo pipefail
export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
: "${endpoints[*]-}"

mangle() { iptables --wait --table mangle "$@"; }
declare -A blocked=()

# Each endpoint is HOST:PORT. A name may get another address, and the earlier ones stay blocked.
resolve() {
  local endpoint host address
  for endpoint in "${endpoints[@]}"; do
    host=${endpoint%:*}
    [[ $host != *[a-z]* ]] || host=$(timeout 5 getent ahostsv4 "$host" | cut -d ' ' -f 1) || true # not scaled: a unit runs it
    for address in $host; do blocked["-d $address/32 -p tcp -m tcp --dport ${endpoint##*:}"]=1; done
  done
}

add_missing_rules() {
  local present match words
  present=$(mangle --list-rules FORWARD) || return
  for match in "${!blocked[@]}"; do
    read -ra words <<<"$match -m comment --comment slipway-metadata -j DROP"
    [[ $present == *"${words[*]}"* ]] || mangle --insert FORWARD "${words[@]}" || return
  done
}

case ${1:-} in
  remove) mangle --list-rules FORWARD | sed -n '/--comment slipway-metadata /s/^-A/-D/p' | xargs -r -L 1 iptables --wait --table mangle ;;
  keep)
    # A firewall that restarts or reloads may flush every rule.
    while true; do
      resolve
      for _ in {1..30}; do
        add_missing_rules || true
        sleep 2
      done
    done
    ;;
  *)
    resolve
    add_missing_rules
    ;;
esac
