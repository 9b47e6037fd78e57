# shellcheck shell=bash
. lib/proxy.sh
: "${bucket_url?}" "${prefix?}" "${region?}" "${credentials?}" "${cluster_id?}"

# s3 PATH SHA256 [CURL_ARGUMENT...]. The credentials reach curl through a pipe, not its command line.
s3() {
  printf 'user = %s\n' "$credentials" |
    curl --config - --silent --show-error --fail-with-body --connect-timeout 15 --speed-limit 1000 --speed-time 60 \
      --aws-sigv4 "aws:amz:$region:s3" --header "x-amz-content-sha256: $2" "${@:3}" "$bucket_url$1"
}
nothing=$(sha256sum </dev/null | cut -d' ' -f1)

# This cluster's archives, oldest first. Old curls sign the query as it is, so it is sorted and encoded here.
archives() {
  local listing
  listing=$(s3 "?list-type=2&prefix=${prefix//\//%2F}%2F" "$nothing") ||
    fail "cannot list $bucket_url: $(grep -oP '(?<=<Message>)[^<]*' <<<"$listing" || echo no answer)" "Check backup.s3."
  grep -oP "(?<=<Key>\Q$prefix\E/)\d{8}T\d{6}Z-$cluster_id\.tar\.gz\.age(?=</Key>)" <<<"$listing" | sort || true
}
