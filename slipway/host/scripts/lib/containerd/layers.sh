# shellcheck shell=bash disable=SC2154
# Finds an image's layers in containerd's content store. It needs lib/releases.sh.
# `ctr images mount` is broken in containerd 2.2.0 and 2.2.1, and `ctr images export` takes seconds.

# named_in DOCUMENT: prints the file of each blob that an index or a manifest names.
named_in() {
  local digest
  { grep -soIP '"digest"\s*:\s*"\K[^"]+' "$1" || true; } | while read -r digest; do echo "${1%/*/*}/${digest/://}"; done
}

# layers_of IMAGE STORE: prints the file of each layer that is here, the lowest first. A pull brings one architecture,
# whose name some images have wrong. An import may bring others too, so those of this host's come last.
layers_of() {
  local top manifest blob blobs own=() others=()
  top=$2/blobs/$(ctr --namespace k8s.io images list | awk -v image="$1" '$1 == image { sub(":", "/", $3); print $3 }')
  while read -r manifest; do
    mapfile -t blobs < <(named_in "$manifest")
    if grep -qsIE "\"architecture\": *\"$architecture\"" /dev/null "${blobs[@]}"; then own+=("${blobs[@]}"); else others+=("${blobs[@]}"); fi
  done < <(echo "$top" && named_in "$top")
  # The other blobs are JSON.
  for blob in "${others[@]}" "${own[@]}"; do
    [[ ! -e $blob ]] || cmp --silent --bytes 1 "$blob" <<<'{' || echo "$blob"
  done
}
