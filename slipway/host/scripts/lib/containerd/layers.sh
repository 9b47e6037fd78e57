# shellcheck shell=bash disable=SC2154
# Finds an image's layers in containerd's content store. It needs lib/releases.sh.
# `ctr images mount` is broken in containerd 2.2.0 and 2.2.1, and `ctr images export` takes seconds.

# named_in DOCUMENT: prints the file of each blob that an index or a manifest names.
named_in() {
  local digest
  { grep -soIP '"digest"\s*:\s*"\K[^"]+' "$1" || true; } | while read -r digest; do echo "${1%/*/*}/${digest/://}"; done
}

# layers_of IMAGE STORE: prints the files of the image for this host's architecture. The lowest layer comes first.
layers_of() {
  local top manifest blobs
  top=$2/blobs/$(ctr --namespace k8s.io images list | awk -v image="$1" '$1 == image { sub(":", "/", $3); print $3 }')
  { echo "$top" && named_in "$top"; } | while read -r manifest; do
    mapfile -t blobs < <(named_in "$manifest")
    # One of them is the image's configuration.
    if grep -qsIE "\"architecture\": *\"$architecture\"" /dev/null "${blobs[@]}"; then printf '%s\n' "${blobs[@]}"; fi
  done
}
