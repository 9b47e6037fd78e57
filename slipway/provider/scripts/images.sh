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

# From the image's layers, because `ctr images mount` is broken in containerd 2.2.0 and 2.2.1.
if [[ -n $etcd_image ]]; then
  unpacked=$state/etcd-image
  rm -rf "$unpacked"
  mkdir "$unpacked"
  ctr --namespace k8s.io images export - "$etcd_image" | tar --extract --directory "$unpacked"
  for blob in "$unpacked"/blobs/*/*; do
    tar --extract --file "$blob" --directory "$unpacked" --wildcards '*usr/local/bin/etcd*' 2>/dev/null || true
  done
  [[ -e $unpacked/usr/local/bin/etcdctl ]] || fail "$etcd_image has no /usr/local/bin/etcdctl"
  for tool in etcdctl etcdutl; do
    [[ ! -e $unpacked/usr/local/bin/$tool ]] || put "/opt/slipway/bin/$tool" 755 <"$unpacked/usr/local/bin/$tool"
  done
  rm -rf "$unpacked"
fi
