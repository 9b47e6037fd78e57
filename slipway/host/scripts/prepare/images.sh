# shellcheck shell=bash
# Pulls images, all at once. From etcd's it takes etcdctl, so that the tool always matches the server.
. lib/base.sh
. lib/proxy.sh
. lib/releases.sh
. lib/containerd/layers.sh
. lib/containerd/registry.sh
: "${images[*]-}" "${etcd_image?}" "${patience?}"
exclusive

within 30 ctr version >/dev/null || fail "containerd does not answer: $(last_words containerd)"

# containerd goes on with an abandoned download even if it is damaged (containerd#3974), and ctr cannot drop one.
# What is still being written, as for the kubelet, stays.
store=$(ctr plugins list --detailed type==io.containerd.content.v1 | sed -nE 's/^\s+root\s+(.*\S)\s*$/\1/p')
for download in "$store"/ingest/*; do
  [[ -n $store && -d $download ]] || continue
  writer=$(find /proc/[0-9]*/fd -lname "*/ingest/${download##*/}/*" -print -quit 2>/dev/null || true)
  [[ -n $writer ]] || rm -rf "$download"
done

# Since 2.0, ctr leaves pulls to containerd's transfer service, unless it is told not to. That service skips the layers
# that it has unpacked before, has containerd's proxy rather than this run's, and keeps some errors in its own log.
# 1.6 has neither the service nor the option.
itself=()
[[ $(ctr images pull --help) != *--local* ]] || itself=(--local)

present=$(ctr --namespace k8s.io images check --quiet)
remedy="Check cluster.mirrors.registries and cluster.proxy."
declare -A pulls=()
for image in "${images[@]}"; do
  if grep -qxF "$image" <<<"$present"; then continue; fi
  (exec ctr --namespace k8s.io images pull "${itself[@]}" --hosts-dir "$(hosts_for "$image")" "$image") &>"$work/${#pulls[@]}" &
  pulls[$image]="$! $work/${#pulls[@]}"
done

# Differs whenever a download has moved on, or a layer has been unpacked.
progress() {
  ctr --namespace k8s.io content active | awk '{ print $1, $2 }' | sort
  ctr --namespace k8s.io content list --quiet | wc -l
  ctr --namespace k8s.io snapshots list | wc -l
}

# ctr itself would wait for a silent registry for ever.
stop_when_stalled() {
  local seen='' now since=$SECONDS pull
  while ((SECONDS - since < patience)); do
    sleep $((patience / 15 + 1))
    now=$(progress 2>&1 || true)
    [[ $now == "$seen" ]] || seen=$now since=$SECONDS
  done
  touch "$work/stalled"
  for pull in "${pulls[@]}"; do kill "${pull% *}" || true; done
}

stop_when_stalled &>/dev/null 8>&- 9>&- &
watch=$!
disown "$watch"
for image in "${!pulls[@]}"; do
  if wait "${pulls[$image]% *}"; then continue; fi
  said=$(grep -aE '^ctr: |level=' "${pulls[$image]#* }" || true)
  if [[ -e $work/stalled ]]; then
    why="the registry stalls, and has sent nothing for $patience s"
  elif grep -qE 'unexpected commit (digest|size)|unexpected digest' <<<"$said"; then
    why="the registry serves a damaged file: ${said##*: unexpected }"
  elif grep -qE 'x509: ' <<<"$said"; then
    why="its certificate is not trusted: x509: ${said##*x509: }"
    remedy="Give its authority as \`caCert\` or \`caFile\`, in cluster.mirrors.registries or cluster.registries."
  elif [[ $image == registry.k8s.io/* ]] && grep -qE 'https://(registry\.k8s\.io|[^/ ]*\.pkg\.dev)/.*403 Forbidden' <<<"$said"; then
    why="registry.k8s.io blocks this host's public address (403), as it does some of Hetzner's"
    remedy="Name a mirror as registry.k8s.io in cluster.mirrors.registries, or give the host another public address."
  elif grep -qE '401 Unauthorized|403 Forbidden|access denied|authorization failed|failed to authorize' <<<"$said"; then
    why="the registry refuses the login, or needs one: ${said##*ctr: }"
    remedy="Check \`username\` and \`password\` in cluster.mirrors.registries or cluster.registries."
  elif grep -qE 'StatusNotFound|404 Not Found|: not found$' <<<"$said"; then
    why="the registry answers 404: ${said##*ctr: }"
  else
    why=${said##*ctr: }
  fi
  failure="cannot pull $image: $why"
done
kill -KILL "$watch" 2>/dev/null || true
[[ -z ${failure:-} ]] || fail "$failure" "$remedy"

if [[ -n $etcd_image ]]; then
  unpacked=$state/etcd-image
  rm -rf "$unpacked"
  mkdir "$unpacked"
  mapfile -t layers < <(layers_of "$etcd_image" "$store")
  ((${#layers[@]})) || fail "containerd's content store has no layer of $etcd_image"
  for layer in "${layers[@]}"; do
    tar --extract --file "$layer" --directory "$unpacked" --wildcards '*usr/local/bin/etcd*' 2>/dev/null || true
  done
  [[ -e $unpacked/usr/local/bin/etcdctl ]] || fail "$etcd_image has no /usr/local/bin/etcdctl"
  for tool in etcdctl etcdutl; do
    [[ ! -e $unpacked/usr/local/bin/$tool ]] || put "/opt/slipway/bin/$tool" 755 <"$unpacked/usr/local/bin/$tool"
  done
  rm -rf "$unpacked"
fi
