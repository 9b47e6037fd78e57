# shellcheck shell=bash
# A blank machine runs this at its first boot: the steps that prepare a fixed node, then the join.
# Some clouds pass it through a template first, so no line may have two opening braces in a row.
. lib/base.sh
: "${token?}" "${endpoint?}" "${private_network?}" "${provider_prefix?}" "${step_names[*]-}" "${steps[*]-}" "${mark?}"

declare -A found=([token]=${token:-${fetched_token?}} [endpoint]=$endpoint)
found[name]=$(tr '[:upper:]' '[:lower:]' </proc/sys/kernel/hostname)

private_address() {
  found[address]=$(ip -o -4 address show scope global to "$private_network" | awk '{ sub("/.*", "", $4); print $4; exit }')
  [[ -n ${found[address]} ]]
}
within 120 private_address || fail "this machine has no address in $private_network"
found[gateway]=$(ip -4 route show exact "$private_network" | awk '$2 == "via" { print $3; exit }')

case $(uname -m) in
  aarch64) found[architecture]=arm64 ;;
  *) found[architecture]=amd64 ;;
esac
family=rhel
if command -v apt-get >/dev/null; then family=debian; fi

# Without it, the cloud's controller finds the machine by its name.
instance=$(cat /var/lib/cloud/data/instance-id 2>/dev/null || true)
found[provider]=
if [[ -n $provider_prefix && $instance =~ ^([0-9a-f-]{36}|[0-9]+)$ ]]; then found[provider]=$provider_prefix$instance; fi

# step NAME. Nobody is there to run it again, so it has five tries.
step() {
  local index text key try
  for index in "${!step_names[@]}"; do
    [[ ${step_names[index]} == "$1" ]] || continue
    text=$(base64 --decode <<<"${steps[index]}")
    for key in "${!found[@]}"; do text=${text//"$mark-$key-"/"${found[$key]}"}; done
    for try in 1 2 3 4 5; do
      bash -s <<<"$text" && break
      ((try < 5)) || fail "the step $1 failed, so this machine does not join" "See /var/log/slipway.log."
      [[ $1 != join ]] || step reset
      sleep $((try * 10))
    done
  done
}

step host
step "packages-$family"
step kernel
step binaries
found[pause]=$(step image-names | grep '/pause:')
step runtime
step join
