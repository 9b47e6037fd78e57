# shellcheck shell=bash
# Fetches one version into a folder of its own. What runs on the host stays as it is.
. lib/base.sh
. lib/proxy.sh
: "${version?}" "${url?}"
exclusive

folder=/opt/slipway/v$version/bin
mkdir -p "$folder"

download() {
  curl --silent --show-error --fail --location --retry 3 --connect-timeout "$(scaled 15)" --speed-limit 1000 --speed-time "$(scaled 30)" "$@" ||
    fail "cannot download $1" "Check cluster.version, cluster.mirrors.kubernetes and cluster.proxy."
}

fetch() {
  local expected actual
  expected=$(download "$url/$1.sha256")
  download "$url/$1" --output "$folder/$1.part"
  actual=$(sha256sum <"$folder/$1.part")
  if [[ ${actual:0:64} != "${expected:0:64}" ]]; then
    rm "$folder/$1.part"
    fail "$url/$1 does not match its checksum" "The mirror's copy is damaged; replace it."
  fi
  chmod 755 "$folder/$1.part"
  persist "$folder/$1.part"
}

fetching=() pids=() is_whole=true
for program in kubeadm kubectl kubelet; do
  [[ ! -x $folder/$program ]] || continue
  fetch "$program" 2>"$work/$program" &
  fetching+=("$program") pids+=($!)
done
# The kubelet is moved in last, so its presence shows that the folder is whole.
for program in "${fetching[@]}"; do
  # One cause often fails all three, and only the first failure is told.
  if ! wait "${pids[0]}" && $is_whole; then
    cat "$work/$program" >&2
    is_whole=false
  fi
  pids=("${pids[@]:1}")
  if $is_whole; then mv "$folder/$program.part" "$folder/$program"; fi
done
$is_whole
