# shellcheck shell=bash
# Packet filter rules, ipsets and IPVS services of kube-proxy, the pod network and kube-vip.

# in_kube_proxy_image COMMAND...: the image has the programs with which kube-proxy made its rules. The host may not.
in_kube_proxy_image() {
  local image modules=()
  image=$(ctr --namespace k8s.io images list --quiet | grep '/kube-proxy[:@]' | sort -V | tail -n 1)
  [[ -n $image ]] || return 1
  [[ ! -d /lib/modules ]] || modules=(--mount 'type=bind,src=/lib/modules,dst=/lib/modules,options=rbind:ro')
  timeout "$(scaled 60)" ctr --namespace k8s.io run --rm --net-host --cap-add CAP_NET_ADMIN "${modules[@]}" "$image" "slipway-reset-$SRANDOM" "$@" </dev/null
}

network_tool() { if command -v "$1" >/dev/null; then "$@"; else in_kube_proxy_image "$@"; fi; }

# kube-proxy's services are at the addresses of kube-ipvs0, and at node ports. /proc has both in hexadecimal.
clear_ipvs() {
  local protocol address port kind known ours=() others=0
  ip link show kube-ipvs0 &>/dev/null && grep -qsE '^(TCP|UDP|SCTP) ' /proc/net/ip_vs || return 0
  known=$(
    ip -o -4 address show dev kube-ipvs0 | awk '{ split($4, part, "[./]"); printf "%02X%02X%02X%02X\n", part[1], part[2], part[3], part[4] }'
    awk '$6 == "kube-ipvs0" { print $1 }' /proc/net/if_inet6
    network_tool ipset save | sed -nE 's/^add KUBE-(6-)?NODE-PORT-(TCP|UDP|SCTP)\S* (\S*:)?([0-9]+).*/\2:\4/p'
  )
  while read -r protocol address _; do
    kind=${protocol,,} port=$((16#${address##*:})) address=${address%:*}
    if [[ $protocol != FWM ]] && grep -qxF -e "${address//[]:[]/}" -e "$protocol:$port" <<<"$known"; then
      [[ $address == \[* ]] || printf -v address %d.%d.%d.%d "0x${address:0:2}" "0x${address:2:2}" "0x${address:4:2}" "0x${address:6:2}"
      ours+=("--delete-service --$kind-service $address:$port")
    else
      others=1
    fi
  done < <(grep -E '^(TCP|UDP|SCTP|FWM) ' /proc/net/ip_vs)
  if command -v ipvsadm >/dev/null; then
    printf '%s\n' "${ours[@]}" | ipvsadm --restore
  elif ((others)); then
    echo "kube-proxy's IPVS services stay until the next boot: without ipvsadm, the host's own would go with them"
  else
    in_kube_proxy_image kube-proxy --cleanup
  fi
}

# Only these chains and the rules that name them are touched, so a firewall's own stay as they are.
clear_iptables() {
  local tool chains='KUBE-|cali-|(OLD_)?CILIUM_|FLANNEL-'
  compgen -G '/etc/cni/net.d/*podman*' >/dev/null || compgen -G '/etc/cni/net.d/*nerdctl*' >/dev/null || chains+='|CNI-'
  # A pod may have chosen another backend than the host.
  for tool in ip{,6}tables-{nft,legacy}; do
    command -v "$tool-save" >/dev/null || continue
    "$tool-save" 2>/dev/null | awk -v chains="($chains)" '
      /^\*/ { table = $0; first = last = "" }
      $1 ~ "^:" chains { first = first "-F " substr($1, 2) "\n"; last = last "-X " substr($1, 2) "\n" }
      $1 == "-A" && $2 !~ "^" chains && ($0 ~ " -[jg] " chains ||
        /--comment "?(cali:|cilium[:-]|flanneld |slipway-routed|NodeLocal DNS Cache|[^"]*kube-vip)/) { first = first "-D" substr($0, 3) "\n" }
      /^COMMIT/ && first { printf "%s\n%s%sCOMMIT\n", table, first, last }' | "$tool-restore" --wait --noflush
  done
}

clear_nftables() {
  local commands
  commands=$(network_tool nft list tables | sed -nE 's/^table \S+ (kube-proxy|kube-network-policies|calico(-arp)?|flannel-ipv[46]|kube_vip\S*)$/delete &;/p')
  [[ -z $commands ]] || network_tool nft "$commands"
}

clear_ipsets() {
  local set
  for set in $(network_tool ipset list -name | grep -E '^(KUBE-|cali[46]|cilium_node_set_)'); do network_tool ipset destroy "$set"; done
}
