# shellcheck shell=bash
# Pulls images, all at once. From etcd's it takes etcdctl, so that the tool always matches the server.
. lib/base.sh
. lib/proxy.sh
: "${images?}" "${etcd_image?}"
exclusive

within 30 ctr version >/dev/null || fail "containerd does not answer: $(last_words containerd)"
present=$(ctr --namespace k8s.io images check --quiet)
pulls=()
for image in "${images[@]}"; do
  if grep -qxF "$image" <<<"$present"; then continue; fi
  { timeout 780 ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d "$image" >/dev/null ||
    fail "cannot pull $image" "Check cluster.mirrors.registries and cluster.proxy."; } &
  pulls+=($!)
done
failed=false
for pull in "${pulls[@]}"; do wait "$pull" || failed=true; done
if $failed; then exit 1; fi

if [[ -n $etcd_image ]]; then
  view=/run/slipway/etcd-image
  mkdir -p "$view"
  ctr --namespace k8s.io images unmount --rm "$view" >/dev/null 2>&1 || true
  ctr --namespace k8s.io images mount "$etcd_image" "$view" >&2
  for tool in etcdctl etcdutl; do
    [[ ! -e $view/usr/local/bin/$tool ]] || put "/opt/slipway/bin/$tool" 755 <"$view/usr/local/bin/$tool"
  done
  ctr --namespace k8s.io images unmount --rm "$view" >&2
  [[ -x /opt/slipway/bin/etcdctl ]] || fail "$etcd_image has no /usr/local/bin/etcdctl"
fi
