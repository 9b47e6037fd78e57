# shellcheck shell=bash
# The same as plain-user-data.sh, compressed, for a cloud that takes little user data. The token stays outside, so that
# it can be replaced as text.
set -euo pipefail
: "${token?}" "${packed?}"

unpacked=$(base64 --decode <<<"$packed" | gzip --decompress)
bash -s <<<"fetched_token=$token"$'\n'"$unpacked"
