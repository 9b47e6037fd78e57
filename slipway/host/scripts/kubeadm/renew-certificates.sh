# shellcheck shell=bash
# Installed on every node and run by a timer. The kubelet rotates its client certificate by itself.
. lib/base.sh
. lib/node.sh
. lib/containerd/containers.sh
: "${renew_before?}"

due() { ! openssl x509 -noout -checkend "$renew_before" "$@" >/dev/null; }

control_plane_due() {
  local file
  for file in "$pki"/{apiserver,apiserver-kubelet-client,apiserver-etcd-client,front-proxy-client,etcd/{server,peer}}.crt; do
    if due -in "$file"; then return 0; fi
  done
  sed -n 's/^ *client-certificate-data: //p' /etc/kubernetes/admin.conf | base64 --decode | due
}

# These read their client certificates only when they start. etcd reads its files for each connection.
restart_components() {
  local component
  for component in kube-apiserver kube-controller-manager kube-scheduler; do
    restart_component "$component"
  done
  rm "$state/renewal-owes-restart"
}

if [[ ${1:-} == --locked ]]; then
  restart_components
  exit
fi
exclusive

# Its self-signed serving certificate is the one thing that the kubelet does not renew.
if [[ -e /var/lib/kubelet/pki/kubelet.crt ]] && renew_before=2592000 due -in /var/lib/kubelet/pki/kubelet.crt; then
  rm /var/lib/kubelet/pki/kubelet.{crt,key}
  systemctl restart kubelet
fi

[[ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]] || exit 0
if control_plane_due; then
  touch "$state/renewal-owes-restart"
  kubeadm certs renew all >&2
fi
[[ -e $state/renewal-owes-restart ]] || exit 0
# The lock keeps two control planes from restarting together. Without etcd there is nothing left to protect.
if etcd_client endpoint health >&2; then
  etcd_client lock /slipway/renewal -- "$0" --locked >&2
else
  restart_components
fi
