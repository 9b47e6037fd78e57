# shellcheck shell=bash disable=SC2154
# A control plane's kubelet talks to its own API server, and so stalls while kubeadm replaces that or its etcd.
# These end its stalls. They are called every second, and if they fail the work is only slower.

# Before it starts a new etcd, 10 s after the old one, the kubelet calls an API server that hangs for 34 s without one.
release_kubelet() {
  if ! is_changed etcd || [[ -n $(ss --no-header --listening --tcp 'sport = :2379') ]]; then
    etcd_seen=$SECONDS
  elif ((SECONDS - ${etcd_seen:-0} >= 10)); then
    cut_kubelet_off &>/dev/null || true
  fi
}

# Other programs on this host, such as a pod network's agent or someone's kubectl, keep their connections.
cut_kubelet_off() {
  local server pid own_end
  server=$(local_server) pid=$(systemctl show --property MainPID --value kubelet)
  ss --no-header --numeric --processes --tcp state established dst "${server#https://}" |
    awk -v owner=",pid=$pid," 'index($0, owner) { print $3 }' | while read -r own_end; do
    ss --kill --tcp src "$own_end" dst "${server#https://}"
  done
}

# Whether it would start with the files that it runs with.
kubelet_is_current() {
  local started
  started=$(systemctl show --property ExecMainStartTimestamp --timestamp us+utc --value kubelet 2>&1)
  [[ -z $(find /var/lib/kubelet/{config.yaml,kubeadm-flags.env} -newermt "$started" 2>&1) ]]
}

# kubeadm waits for the kubelet's report of the new API server. Having found none, the kubelet pauses for up to a minute.
wake_kubelet() {
  is_changed kube-apiserver && [[ ${api_server:-} != back ]] || return 0
  if ! api_ready; then
    api_server=away
  elif [[ ${api_server:-} == away ]]; then
    api_server=back
    # New settings for the kubelet wait for their own step.
    if kubelet_is_current; then systemctl try-restart kubelet || true; fi
  fi
}

# A static pod that finds its predecessor still there is put off for 10 s or more, unless its mirror pod changes.
# The kubelet hears of that only while its API server and etcd run, so those two have to wait.
nudge_kubelet() {
  local component
  for component in kube-controller-manager kube-scheduler; do
    if ! is_changed "$component" || has_started "$component"; then continue; fi
    admin --request-timeout "$(scaled 2)s" --namespace kube-system annotate --overwrite pod "$component-$(<"$state/stamp/node")" \
      "slipway/nudged=$SECONDS" &>/dev/null || true
  done
}
