# shellcheck shell=bash
# Prints facts as key=value lines, and changes nothing.
. lib/base.sh
. lib/cloud-init.sh
. lib/network/firewall.sh
. lib/containerd/facts.sh
. lib/inventory/facts.sh
: "${settle?}"

if $settle; then
  await_cloud_init
  # A script of an interrupted run may still be at work.
  [[ ! -e /run/slipway/lock ]] || await_lock /run/slipway/lock true
fi

(
  # shellcheck source=/dev/null
  source /etc/os-release
  echo "system=${ID:-} ${ID_LIKE:-}"
  echo "system_version=${VERSION_ID:-}"
  echo "system_name=${PRETTY_NAME:-this system}"
)
echo "machine=$(uname -m)"
echo "boot_id=$(</proc/sys/kernel/random/boot_id)"
[[ ! -e /etc/machine-id ]] || echo "machine_id=$(</etc/machine-id)"
echo "cpus=$(nproc)"
echo "cgroup=$(stat -fc %T /sys/fs/cgroup)"
[[ ! -e /sys/fs/cgroup/cgroup.controllers ]] || echo "controllers=$(</sys/fs/cgroup/cgroup.controllers)"
sed -n 's/^MemTotal: *\([0-9]*\).*/memory_kib=\1/p' /proc/meminfo
read -r _ _ own_end _ <<<"${2:-}"
echo "ssh_address=$own_end"
ip -o address show scope global | while read -r _ name family address _; do
  echo "network=$name $address"
  [[ $family != inet ]] || echo "interface=${address%/*} $name $(<"/sys/class/net/$name/mtu")"
done

source_pattern='<source address="\K[0-9a-fA-F.:]+/[0-9]+(?=")'
# Each prints the networks that the firewall's saved rules admit on every port.
everything() { printf '%s\n' 0.0.0.0/0 ::/0; }
admitted_by_ufw() {
  if grep -qs '^DEFAULT_INPUT_POLICY="ACCEPT"' /etc/default/ufw; then everything; fi
  sed -nE 's/^-A ufw6?-user-input -s ([0-9a-f.:]+\/[0-9]+) -j ACCEPT$/\1/p' /etc/ufw/user{,6}.rules
}
admitted_by_firewalld() {
  if grep -qsx DefaultZone=trusted /etc/firewalld/firewalld.conf; then everything; fi
  { grep -ls 'target="ACCEPT"' /etc/firewalld/zones/*.xml || true; compgen -G '/etc/firewalld/policies/*.xml'; } |
    xargs -r -d '\n' grep -hoP "$source_pattern"
}
firewall=$(active_firewall)
if [[ -n $firewall ]]; then
  echo "firewall=$firewall"
  "admitted_by_$firewall" | sed 's/^/firewall_network=/' || true
fi
if [[ $firewall == firewalld ]]; then
  grep -HsoP "^  $source_pattern" /etc/firewalld/zones/*.xml | sed -E 's|.*/(.*)\.xml:(.*)|firewall_zone=\2 \1|' || true
fi

if [[ -d /run/systemd/system ]]; then
  echo systemd=
  for unit in containerd kubelet bird keepalived; do
    if systemctl is-active --quiet "$unit"; then echo "active=$unit"; fi
  done
fi
for file in "$state"/stamp/*; do
  [[ ! -e $file ]] || echo "stamp.${file##*/}=$(<"$file")"
done
for file in /etc/kubernetes/{kubelet.conf,manifests/*.yaml,pki/ca.crt} /var/lib/etcd/member \
  /var/lib/rancher/{k3s,rke2}/agent /var/lib/k0s/kubelet.conf /var/snap/microk8s/current; do
  [[ ! -e $file ]] || echo "remnant=$file"
done
[[ ! -e /etc/slipway/local-proxy.cfg ]] || awk '$1 == "server" { print "api_server=" $3 }' /etc/slipway/local-proxy.cfg
for file in /opt/slipway/v*/bin/kubelet; do
  [[ ! -x $file ]] || echo "fetched=$(cut -d/ -f4 <<<"$file" | tr -d v)"
done
[[ ! -e $pki/ca.crt ]] || echo "authority=$(base64 --wrap 0 "$pki/ca.crt")"
echo "containerd=$(containerd --version 2>/dev/null || true)"
echo "kubelet=$(kubelet --version 2>/dev/null || true)"

if [[ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]]; then
  sed -n 's/^ *image: .*kube-apiserver:/control_plane=/p' /etc/kubernetes/manifests/kube-apiserver.yaml
  sed -n "s|^ *- --kubelet-certificate-authority=$pki/ca.crt$|verifies_kubelets=|p" /etc/kubernetes/manifests/kube-apiserver.yaml
  for file in "$pki"/{apiserver,etcd/server}.crt; do
    openssl x509 -in "$file" -noout -enddate 2>/dev/null || true
  done
fi
runtime_facts
data_facts
if ${with_inventory:-true}; then inventory_facts; fi
# Last, so that it is read just before the answer arrives.
echo "clock=$(date +%s)"
