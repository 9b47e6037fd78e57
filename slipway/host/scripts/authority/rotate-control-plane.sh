# shellcheck shell=bash
# One step of a rotation of the CAs, for a control plane. `names` and `contents` are the new files of its pki folder.
. lib/base.sh
. lib/node.sh
. lib/authority.sh
. lib/containerd/containers.sh
: "${step?}" "${config?}" "${names[*]-}" "${contents[*]-}"
exclusive

bundles=(ca.crt front-proxy-ca.crt etcd/ca.crt sa.pub)
declare -A new=()
for index in "${!names[@]}"; do new[${names[index]}]=${contents[index]}; done

has_stopped() { [[ -z $(container_of "$1") ]]; }
is_running() { ! has_stopped "$1"; }

stop() {
  local component container
  for component; do
    for container in $(container_of "$component"); do ctr --namespace k8s.io tasks kill "$container" || true; done
  done
  for component; do
    within 30 has_stopped "$component" ||
      container_of "$component" | xargs --no-run-if-empty --max-args 1 ctr --namespace k8s.io tasks kill --signal KILL
  done
}

start_kubelet() { systemctl start kubelet; }

# take_down [etcd]. Without the kubelet, nothing starts with half of the files, and nothing waits out a back-off later.
# The API server goes before its etcd, without which it would keep its clients waiting.
take_down() {
  last_act=start_kubelet
  systemctl stop kubelet
  waiting "for its control plane to stop"
  stop kube-controller-manager kube-scheduler
  stop kube-apiserver
  stop "$@"
}

is_up() { api_ready && is_running kube-controller-manager && is_running kube-scheduler; }

bring_up() {
  flush
  start_kubelet
  waiting "for its control plane to start"
  within 240 is_up && return
  crashes >&2
  fail "its control plane did not come back" "See the logs in /var/log/pods on the host."
}

# The controller manager signs only with a file of one certificate. kubeadm's configuration has the same flag by now.
separate_signer() {
  local manifest=/etc/kubernetes/manifests/kube-controller-manager.yaml
  openssl x509 -in "$pki/ca.crt" | overwrite "$pki/ca-signer.crt"
  # Made elsewhere, because the kubelet would also run a copy in its own folder.
  cp -a "$manifest" /etc/kubernetes/rotated.yaml
  sed -i "s|\(--cluster-signing-cert-file=\).*|\1$pki/ca-signer.crt|" /etc/kubernetes/rotated.yaml
  persist /etc/kubernetes/rotated.yaml
  mv -f /etc/kubernetes/rotated.yaml "$manifest"
}

# kubeadm works on a copy, since it would leave the kubeconfigs with the new CA alone. The servers reload their files.
issue() {
  local copy=$work/root/etc/kubernetes name file
  mkdir -p "$copy"
  cp -rL "$pki" /etc/kubernetes/*.conf "$copy/"
  for name in {ca,front-proxy-ca,etcd/ca}.{crt,key}; do printf %s "${new[$name]}" >"$copy/pki/$name"; done
  printf %s "$config" >"$work/root/kubeadm.yaml"
  kubeadm certs renew all --rootfs "$work/root" --config /kubeadm.yaml >&2
  # With this, a client that knows only the old CA accepts the API server until the old CA is dropped.
  printf %s "${new[cross-signed.crt]}" >>"$copy/pki/apiserver.crt"

  for name in ca front-proxy-ca etcd/ca; do
    trust_first "$pki/$name.crt" "${new[$name.crt]}"
    printf %s "${new[$name.key]}" | overwrite "$pki/$name.key"
  done
  trust_only "$pki/ca-signer.crt" "${new[ca.crt]}"
  for name in {apiserver{,-kubelet-client,-etcd-client},front-proxy-client,etcd/{server,peer,healthcheck-client}}.{key,crt}; do
    overwrite "$pki/$name" <"$copy/pki/$name"
  done
  for file in {admin,super-admin,controller-manager,scheduler}.conf; do
    [[ ! -e $copy/$file ]] || with_trust "$copy/$file" | overwrite "/etc/kubernetes/$file"
  done
}

case $step in
  trust)
    # The next run takes the new keys from here. They are one file, so that it finds all of them or none.
    for name in "${names[@]}"; do echo "$name=$(printf %s "${new[$name]}" | base64 --wrap 0)"; done | put "$pki/next-keys" 600
    take_down etcd
    separate_signer
    for name in "${bundles[@]}"; do trust_also "$pki/$name" "${new[$name]}"; done
    update_kubeconfigs
    bring_up
    ;;
  sign)
    take_down
    trust_first "$pki/sa.pub" "${new[sa.pub]}"
    printf %s "${new[sa.key]}" | overwrite "$pki/sa.key"
    bring_up
    ;;
  issue) issue ;;
  drop)
    take_down etcd
    openssl x509 -in "$pki/apiserver.crt" | overwrite "$pki/apiserver.crt"
    for name in "${bundles[@]}"; do trust_only "$pki/$name" "${new[$name]}"; done
    update_kubeconfigs
    bring_up
    ;;
esac
