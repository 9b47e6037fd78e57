# shellcheck shell=bash
# Asks for each of `urls` at once, and prints `INDEX CURL_EXIT_STATUS HTTP_STATUS MESSAGE` for each. It changes nothing.
# A URL with an entry in `images` is that image's manifest, and counts as found if the host has the image already.
. lib/base.sh
. lib/proxy.sh
. lib/containerd/registry.sh
: "${urls[*]-}" "${images[*]-}" "${authorities[*]-}" "${logins[*]-}"

command -v curl >/dev/null || exit 0
work=$(mktemp -d /run/slipway-check.XXXXXX)
trap 'rm -rf "$work"' EXIT

# request AUTHORIZATION: prints the headers and the body. The login stays off the command line.
request() {
  printf '%s\n' ${1:+"Authorization: $1"} "Accept: $accepted" |
    curl --silent --show-error --location --include --header @- --retry 1 \
      --connect-timeout "$(scaled 5)" --max-time "$(scaled 15)" ${authority:+--cacert "$authority"} "${method[@]}" "$url" 2>&1 | tr -d '\r\0'
}

status_of() { sed -nE 's/^HTTP\/\S+ ([0-9]+).*/\1/p' <<<"$1" | tail -n 1; }

ask() {
  local index=$1 url=${urls[$1]} answer='' exit_status=0 status authority='' accepted='*/*' method=()
  if [[ -n ${authorities[index]} ]]; then
    authority=$work/$index
    cat /etc/ssl/certs/ca-{certificates,bundle}.crt - <<<"${authorities[index]}" >"$authority" 2>/dev/null || true
  fi
  if [[ -n ${images[index]} ]]; then
    accepted=$(echo application/vnd.{oci.image.{index,manifest}.v1,docker.distribution.manifest{.list,}.v2}+json | tr ' ' ,)
    method=(--head)
  fi
  answer=$(request '') || exit_status=$?
  if [[ -n ${images[index]} && $(status_of "$answer") == 401 ]]; then
    answer=$(request "$(authorization "$url" "$authority" "${logins[index]}")") || exit_status=$?
  fi
  status=$(status_of "$answer")
  if [[ $status != 200 && -n ${images[index]} && -S /run/containerd/containerd.sock ]] &&
    grep -qxF "${images[index]}" < <(ctr --namespace k8s.io images list --quiet 2>/dev/null); then
    exit_status=0 status=200
  fi
  echo "$index $exit_status ${status:-0} $(sed -n 's/^curl: ([0-9]*) //p' <<<"$answer" | tail -n 1)"
}

for index in "${!urls[@]}"; do ask "$index" & done
wait
