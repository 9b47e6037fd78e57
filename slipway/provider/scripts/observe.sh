# shellcheck shell=bash
# Prints facts as key=value lines, and changes nothing.
. lib/base.sh
: "${settle?}"

if $settle; then
  # cloud-init may still be installing packages, and a script of an interrupted run may still be at work.
  if [[ -d /run/cloud-init && ! -e /run/cloud-init/result.json ]] && command -v cloud-init >/dev/null; then
    timeout 600 cloud-init status --wait >/dev/null 2>&1 || (($? != 124)) ||
      fail "cloud-init has not finished after 10 minutes" "See /var/log/cloud-init-output.log on the host."
  fi
  [[ ! -e /run/slipway/lock ]] || flock -w 840 /run/slipway/lock true || fail "an earlier step still runs on this host"
fi

(
  # shellcheck source=/dev/null
  source /etc/os-release
  echo "system=${ID:-} ${ID_LIKE:-}"
  echo "system_name=${PRETTY_NAME:-this system}"
)
echo "machine=$(uname -m)"
echo "boot_id=$(</proc/sys/kernel/random/boot_id)"
echo "cpus=$(nproc)"
echo "cgroup=$(stat -fc %T /sys/fs/cgroup)"
sed -n 's/^MemTotal: *\([0-9]*\).*/memory_kib=\1/p' /proc/meminfo
read -r _ _ own_end _ <<<"${2:-}"
echo "ssh_address=$own_end"
ip -o -4 address show scope global | while read -r _ name _ address _; do
  echo "interface=${address%/*} $name $(<"/sys/class/net/$name/mtu")"
done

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
for file in /opt/slipway/v*/bin/kubelet; do
  [[ ! -x $file ]] || echo "fetched=$(cut -d/ -f4 <<<"$file" | tr -d v)"
done
echo "containerd=$(containerd --version 2>/dev/null || true)"
echo "kubelet=$(kubelet --version 2>/dev/null || true)"

if [[ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]]; then
  sed -n 's/^ *image: .*kube-apiserver:/control_plane=/p' /etc/kubernetes/manifests/kube-apiserver.yaml
  for file in "$pki"/{apiserver,etcd/server}.crt; do
    [[ ! -e $file ]] || openssl x509 -in "$file" -noout -enddate
  done
fi
# Last, so that it is read just before the answer arrives.
echo "clock=$(date +%s)"
