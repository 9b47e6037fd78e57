# shellcheck shell=bash
# Builds or changes a cluster without Slipway: by-hand.sh WAY NAME...
# The first three hosts are control planes. SSH_CONFIG leads to all of them.
set -euo pipefail
way=$1
names=("${@:2}")
first=${names[0]}
# These guard nothing: the lab has no uplink.
token=benchy.0123456789abcdef
certificate_key=$(printf '%064d' 0)
# What `kubeadm config images list` names. The runtime is set up while kubeadm is still being downloaded.
if [[ ${VERSION?} == 1.33.* ]]; then pause=3.10 dns=v1.12.0; else pause=3.10.1 dns=v1.12.1; fi

# on NAME STEP ARGUMENT...
on() {
  local settings=(MIRROR="${MIRROR?}" ENDPOINT="${ENDPOINT?}" ETCD_TAG="${ETCD_TAG?}" VERSION="$VERSION" PAUSE="$pause")
  settings+=(AUDIT_POLICY="${AUDIT_POLICY?}" APPROVER="${APPROVER?}" APPROVER_UNIT="${APPROVER_UNIT?}" OBJECTS="${OBJECTS?}")
  local began=$EPOCHREALTIME
  ssh -F "${SSH_CONFIG?}" "$1" "$(printf '%q ' env "${settings[@]}" bash -s -- "${@:2}")" <"${0%/*}/host.sh" || return
  # As Slipway writes it, so that the two can be compared step by step.
  awk -v OFS='\t' "BEGIN { print \"$began\", $EPOCHREALTIME - $began, \"$1\", \"by hand: $2\" }" >>"${SLIPWAY_TRACE:-/dev/null}"
}

# prove NAME...: waits for all nodes, and tests the network from these.
prove() { on "$first" prove "${#names[@]}" "$@"; }

# Nothing but the final test needs a node's network, and that test waits for it.
network() { on "${names[$1]}" network & }

join() {
  if (($1 < 3)); then on "${names[$1]}" join "$token" "$2" "$certificate_key"; else on "${names[$1]}" join "$token" "$2"; fi || return
  network "$1"
}

prepare() {
  local images="pause:$pause kube-proxy:v$VERSION"
  (($1 >= 3)) || images+=" coredns/coredns:$dns etcd:$ETCD_TAG $(echo kube-{apiserver,controller-manager,scheduler}:"v$VERSION")"
  on "${names[$1]}" prepare "$images" "$1"
}

# Hosts are prepared at once, and workers join as soon as there is an API.
# Control planes join in turn: at once is slower, since etcd refuses a second learner and kubeadm backs off.
parallel() {
  local number others=() found=$SSH_CONFIG.discovery
  for ((number = 1; number < ${#names[@]}; number++)); do
    {
      prepare "$number"
      ((number >= 3)) || exit 0
      until [[ -e $found ]]; do sleep 0.1; done
      [[ -s $found ]] && join "$number" "$(<"$found")" && wait
    } &
    others[number]=$!
  done
  trap 'touch "$SSH_CONFIG.discovery"; wait' EXIT
  prepare 0
  on "$first" init "$certificate_key" "$token"
  network 0
  on "$first" discovery >"$found.new"
  mv "$found.new" "$found"
  for number in "${!others[@]}"; do
    wait "${others[number]}"
    ((number >= 3)) || join "$number" "$(<"$found")"
  done
  prove "${names[@]}"
}

# The last host joins a cluster of the others.
add() {
  local last=$((${#names[@]} - 1))
  prepare "$last"
  join "$last" "$(on "$first" discovery)"
  prove "${names[last]}"
}

# The documentation's steps, one host after another.
upgrade() {
  local number name
  for number in "${!names[@]}"; do
    name=${names[number]}
    if ((number == 0)); then on "$name" upgrade_first; else on "$name" upgrade_other; fi
    on "$first" drain "$name"
    on "$name" upgrade_kubelet
    on "$first" uncordon "$name"
  done
  on "$first" ready "${#names[@]}"
}

"$way"
