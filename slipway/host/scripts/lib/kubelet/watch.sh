# shellcheck shell=bash disable=SC2154
# Restarting the kubelet, and telling whether it has come back. It answers at its health port before it has started
# its CPU and memory managers or reached the API, so only its own next report proves that.

# Prints `HEARTBEAT STATUS MESSAGE` of the Node's Ready condition, or nothing if the API does not tell.
node_report() {
  local ready='.status.conditions[?(@.type=="Ready")]'
  kubectl --kubeconfig /etc/kubernetes/kubelet.conf --cache-dir /run/slipway/kubectl --request-timeout "$(scaled 5)s" \
    get node "${node_name:-$(<"$state/stamp/node")}" --output "jsonpath={$ready.lastHeartbeatTime} {$ready.status} {$ready.message}" 2>/dev/null || true
}

crash_count() { systemctl show --property NRestarts --value kubelet; }

answers() {
  local port
  port=$(sed -n 's/^healthzPort: //p' /var/lib/kubelet/config.yaml)
  [[ ${port:-0} == 0 ]] || curl --silent --fail --max-time "$(scaled 2)" --output /dev/null "http://127.0.0.1:$port/healthz"
}

# is_back EARLIER_REPORT
is_back() {
  local crashes
  answers || return 1
  if [[ -z ${1// /} ]]; then
    # There is no Node yet, or the API waits for this very kubelet.
    crashes=$(crash_count)
    sleep "$(scaled 8)"
    systemctl is-active --quiet kubelet && [[ $(crash_count) == "$crashes" ]]
  else
    report=$(node_report)
    [[ ${report%% *} != "${1%% *}" ]] &&
      [[ ${report#* } == True* || (${1#* } != True* && $report == *'container runtime network not ready'*) ]]
  fi
}

# restart_kubelet "for WHAT". If it fails, `complaint` says why.
restart_kubelet() {
  local earlier since deadline=$((SECONDS + $(scaled 300)))
  systemctl stop kubelet
  earlier=$(node_report) since=$(date +%s) report=''
  systemctl reset-failed kubelet 2>/dev/null || true
  systemctl start kubelet || true
  waiting "$1"
  until is_back "$earlier"; do
    if [[ $(crash_count) -ge 2 ]] || ((SECONDS > deadline)); then
      complaint=$(journalctl --unit kubelet --since "@$since" --output cat --no-pager |
        grep -E 'command failed|unknown flag|Failed to start|manager error|^[Ee]rror|^panic|^F[0-9]{4} ' | tail -n 1) || true
      [[ -n $complaint || ${report#* } != False* ]] || complaint=${report#* False }
      complaint=${complaint#[EF][0-9][0-9][0-9][0-9] *] }
      complaint=${complaint:-it has not reported to the API server}
      return 1
    fi
    sleep 0.5
  done
  waited
}
