# shellcheck shell=bash
# Prints the name in node_problems.py of each thing that a running node needs and lacks, and changes nothing.
. lib/base.sh
: "${name?}" "${mirror?}"

host=${mirror#*://}
getent ahosts "${host%%[:/]*}" >/dev/null || echo NO_DNS
! command -v sshd >/dev/null || sshd -t &>/dev/null || echo SSHD_MISCONFIGURED

. lib/node.sh
for unit in containerd kubelet; do
  systemctl is-active --quiet "$unit" || echo "${unit^^}_STOPPED"
done
[[ ! -e /etc/kubernetes/manifests/kube-apiserver.yaml ]] || api_ready || echo API_SERVER_NOT_READY
if [[ -e /etc/kubernetes/manifests/etcd.yaml ]] && etcd_client endpoint health &>/dev/null; then
  etcd_client endpoint health --cluster &>/dev/null || echo ETCD_PEER_UNHEALTHY
fi
if ! ready=$(timeout "$(scaled 15)" kubectl --kubeconfig /etc/kubernetes/kubelet.conf --cache-dir /run/slipway/kubectl \
  get node "$name" --output 'jsonpath={.status.conditions[?(@.type=="Ready")].status}' 2>/dev/null); then
  echo API_UNREACHABLE
elif [[ $ready != True ]]; then
  echo NOT_READY
fi
