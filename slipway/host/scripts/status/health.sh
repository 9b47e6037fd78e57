# shellcheck shell=bash disable=SC2016,SC2154
# Prints a host's facts, and how its services answer. It changes nothing.
# All probes run at once and each is bounded, so that a host on which everything hangs answers within seconds.
. lib/base.sh
. lib/node.sh
. lib/etcd.sh
: "${api_endpoint?}" "${api_service?}" "${dns_service?}" "${dns_pods[*]-}" "${dns_query?}" "${from_pods?}" "${folders[*]-}"
manifests=/etc/kubernetes/manifests
patience=$(scaled 3)

# answer NAME CURL_ARGUMENT...: prints curl's exit status, the HTTP status, and the checks that the server says have failed.
answer() {
  local said status
  said=$(curl --silent --globoff --max-time "$patience" --write-out '\n%{http_code}' "${@:2}")
  status=$?
  echo "health.answer=$1 $status ${said##*$'\n'} $(sed -n 's/^\[-\]\([^ ]*\).*/\1/p' <<<"$said" | head -n 5 | xargs)"
}

flag_of() { sed -n "s/^ *- --$2=//p" "$manifests/$1.yaml" | tail -n 1; }

# component NAME DEFAULT_PORT
component() {
  local address port
  address=$(flag_of "$1" bind-address) port=$(flag_of "$1" secure-port)
  [[ $address == *[1-9]* ]] || address=127.0.0.1
  [[ $address != *:* ]] || address="[$address]"
  answer "$1" --insecure "https://$address:${port:-$2}/healthz"
}

control_plane() {
  answer kube-apiserver --cacert "$pki/ca.crt" --cert "$pki/apiserver-kubelet-client.crt" \
    --key "$pki/apiserver-kubelet-client.key" "$(local_server)/readyz" &
  component kube-controller-manager 10257 &
  component kube-scheduler 10259 &
  etcd_facts &
  crashes | cut -c 1-400 | sed --unbuffered 's/^error: /health.crash=/'
  wait
}

services() {
  local timer job
  systemctl is-active --quiet kubelet || echo "health.crash=kubelet: $(last_words kubelet | cut -c 1-300)"
  for timer in "$state"/units/*.timer; do
    job=$(basename "$timer" .timer)
    [[ ! -e $timer ]] || ! systemctl is-failed --quiet "$job" || echo "health.failed=$job $(last_words "$job" | cut -c 1-300)"
  done
}

disks() {
  local folder
  timeout "$patience" df --block-size 1 --output=size,avail,itotal,iavail,target "${folders[@]}" |
    awk 'NR > 1 && !seen[$5]++ { print "health.disk=" $0 }'
  for folder in "${folders[@]}"; do
    [[ ! -d $folder || -w $folder ]] || echo "health.read_only=$folder"
  done
}

bgp() {
  local socket
  {
    [[ ! -e $state/units/bird ]] || timeout "$patience" birdc show protocols all
    # Calico's BIRD has no client on the host. It reads curl's request line as a command and a comment.
    for socket in /run/calico/bird{,6}.ctl; do
      [[ ! -S $socket ]] || curl --silent --http0.9 --max-time "$(scaled 1)" --unix-socket "$socket" \
        --request show --request-target 'protocols all #' http://localhost
    done
  } | awk '/BGP state:/ { state = $3 } /Neighbor address:/ && state != "Established" { print "health.bgp_down=" $3, state; fflush() }'
  ss --no-header --tcp --numeric state established '( sport = :179 or dport = :179 )' |
    awk '{ print "health.bgp_peer=" $4; fflush() }'
}

# Each try has a socket of its own, so that a Service may choose another backend.
ask_dns() {
  local reply
  for _ in 1 2 3; do
    reply=$(
      exec 3<>"/dev/udp/${1%:*}/${1##*:}" || exit
      base64 --decode <<<"$dns_query" | dd bs=512 iflag=fullblock status=none >&3
      timeout "$try_seconds" dd bs=512 count=1 status=none <&3 | base64 --wrap 0
    )
    [[ -z $reply ]] || { echo "health.reply=$1 $reply" && return; }
  done
}

call_api_service() {
  for _ in 1 2 3; do
    timeout "$try_seconds" bash -c ': <>"/dev/tcp/$0/443"' "$api_service" && echo "health.reply=$api_service:443 " && return
  done
}

call_all() {
  local server
  for server; do ask_dns "$server" & done
  # Without a default route, a host cannot call a Service even if its pods can.
  if ip route get "$api_service" >/dev/null; then
    echo health.calls_services=
    call_api_service &
    [[ -z $dns_service ]] || ask_dns "$dns_service" &
  fi
  wait
}

# A pod with further links, such as a VPN or a virtual machine, may not be able to reach the cluster this way.
is_plain_pod() { nsenter --net="$1" sh -c '[ "$(ip -o link show up | wc -l)" = 2 ] && ip route show default | grep -q .'; }

traffic() {
  local namespace callers=0
  try_seconds=$(scaled 1)
  export try_seconds api_service dns_service dns_query
  export -f ask_dns call_api_service call_all
  for namespace in /run/netns/cni-*; do
    if $from_pods && ((callers < 3)) && is_plain_pod "$namespace"; then
      ((++callers))
      nsenter --net="$namespace" bash -c 'call_all "$@"' - "${dns_pods[@]}" &
    fi
  done
  ((callers)) || call_all "${dns_pods[@]}"
  wait
}

probes() {
  set +e
  [[ ! -d $pki/etcd ]] || control_plane &
  services &
  disks &
  bgp &
  traffic &
  answer endpoint --cacert "$pki/ca.crt" "https://$api_endpoint/livez" &
  answer kubelet http://127.0.0.1:10248/healthz &
  answer kube-proxy http://127.0.0.1:10256/livez &
  { timeout "$patience" ctr version >/dev/null || echo health.runtime_is_silent=; } &
  echo "health.forwarding=$(</proc/sys/net/ipv4/ip_forward)"
  echo "health.kubelet_certificate=$(openssl x509 -in /var/lib/kubelet/pki/kubelet-client-current.pem -noout -dates | cut -d= -f2 | paste -sd,)"
  wait
}

exec {probed}< <(probes 2>/dev/null)
. observe/observe.sh
. backup/copies.sh
cat <&"$probed"
echo "clock=$(date +%s)"
