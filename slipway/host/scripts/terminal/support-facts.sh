# shellcheck shell=bash
# Describes a host for `slipway support`. It prints no configuration file and no command line, which may hold secrets.
. lib/base.sh

section() {
  printf '\n$ %s\n' "$*"
  timeout "$(scaled 10)" "$@" 2>&1 || true
}

section date --utc
section uptime
section uname -a
section cat /etc/os-release
section free --mebi
section df --human-readable --local --exclude-type=tmpfs --exclude-type=overlay
section ip -brief address
section ip route
section ip -6 route
section sysctl net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables
section systemctl --no-pager --failed
section systemctl --no-pager list-units --all 'kubelet*' 'containerd*' 'bird*' 'keepalived*' 'slipway-*'
section containerd --version
section kubelet --version
section grep -sH '' "$state"/stamp/{node,phase,place,applied,maintained}
