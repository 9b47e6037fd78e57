# shellcheck shell=bash disable=SC2154
# Restores what has drifted from the inventory. Prints a line for each thing that does not come up afterwards.
#
# `files` and `modes` come back from their copies, and `programs` are removed for the host's next preparation to fetch.
# `readers` restart, and `units` are enabled and started. With `prepares`, both wait for a run after that preparation.
# What is `held` does not restart, even if an interrupted repair owes that.
. lib/base.sh
. lib/node.sh
. lib/containerd/containers.sh
. lib/inventory/base.sh
: "${files[*]-}" "${modes[*]-}" "${programs[*]-}" "${readers[*]-}" "${units[*]-}" "${held[*]-}" "${kernel?}" "${prepares?}"
exclusive

manifests=/etc/kubernetes/manifests
declare -A earlier=()
running() { container_of "$1" 2>/dev/null || true; }

restore() {
  # The kubelet ignores a manifest whose name begins with a dot.
  local new=${1%/*}/.${1##*/}.slipway-new
  mkdir -p "${1%/*}" "$inventory/replaced"
  [[ ! -f $1 ]] || cp -a --parents --remove-destination "$1" "$inventory/replaced"
  cp --no-dereference --remove-destination --preserve=mode,ownership "$copies$1" "$new"
  [[ -L $new ]] || persist "$new"
  mv -fT "$new" "$1"
}

# Marked before the first write, so that an interrupted run still owes the restart.
for reader in "${readers[@]}"; do install -D -m 600 /dev/null "$inventory/owed/$reader"; done
! $prepares || stamp prepared ''
for path in "${programs[@]}"; do rm -f "$path" "$copies$path"; done
for path in "${files[@]}"; do
  if [[ $path == "$manifests"/* ]]; then
    component=$(basename "$path" .yaml) earlier[$component]=''
    [[ ! -e $path ]] || earlier[$component]=$(running "$component")
  fi
  restore "$path"
  # A renewal changes a certificate and its key together, so the copy of one may not fit the other.
  if [[ $path == "$pki"/* ]]; then
    for other in "${path%.*}".{crt,key,pub}; do
      [[ ! -e $copies$other ]] || cmp --silent "$other" "$copies$other" || restore "$other"
    done
  fi
done
for path in "${modes[@]}"; do
  chown --reference "$copies$path" "$path"
  chmod --reference "$copies$path" "$path"
done
[[ ${files[*]} != */systemd/* ]] || systemctl daemon-reload

if $kernel; then
  xargs modprobe --all </etc/modules-load.d/slipway.conf >&2 || true
  # The user's own come last, as they do at boot.
  for file in /etc/sysctl.d/{zz-slipway{,-ipv6},zzz-slipway-custom}.conf; do
    [[ ! -e $file ]] || sysctl --load "$file" >&2 || echo "the kernel refuses a line of $file"
  done
fi
! $prepares || exit 0

# start UNIT VERB
start() {
  systemctl reset-failed "$1" 2>/dev/null || true
  systemctl "$2" "$1" >&2 || echo "$1 does not start: $(last_words "$1")"
}

for unit in "${units[@]}"; do
  [[ $(systemctl is-enabled "$unit") != masked* ]] || systemctl unmask "$unit" >&2
  systemctl enable "$unit" >&2 || true
  [[ -e $inventory/owed/$unit ]] || start "$unit" start
done
for mark in "$inventory"/owed/*; do
  reader=${mark##*/}
  [[ -e $mark && " ${held[*]-} " != *" $reader "* ]] || continue
  if [[ $reader != @(etcd|kube-*) ]]; then
    start "$reader" reload-or-restart
  elif [[ ! -v earlier[$reader] ]]; then
    earlier[$reader]=$(running "$reader")
    # A kubelet that has just started does not wait out the back-off of a component that kept crashing.
    if [[ -n ${earlier[$reader]} ]]; then ctr --namespace k8s.io tasks kill "${earlier[$reader]}" || true; else start kubelet restart; fi
  fi
  rm "$mark"
done

# Without etcd, each call of the kubelet to its API server hangs, and it never gets to etcd's manifest.
etcd_runs_or_end_api_server() {
  local server
  [[ -z $(running etcd) ]] || return 0
  server=$(running kube-apiserver)
  [[ -z $server ]] || ctr --namespace k8s.io tasks kill --signal SIGKILL "$server" || true
  return 1
}
if [[ -v earlier[etcd] && -z ${earlier[etcd]} ]] && ! api_ready; then
  waiting "for etcd to start"
  within 90 etcd_runs_or_end_api_server || true
  start kubelet restart # it ends the API server's back-off
fi
for component in "${!earlier[@]}"; do
  waiting "for $component to start"
  # An edit that meant nothing to the kubelet, such as a comment, restarts nothing.
  within 90 replaced "$component" "${earlier[$component]}" || [[ -n $(running "$component") ]] || echo "$component does not start"
done
if ((${#earlier[@]})); then
  waiting "for its API server"
  within 180 api_ready || { echo "its API server is not ready" && crashes | sed 's/^error: //'; }
fi
