# shellcheck shell=bash disable=SC2034
# Begins a scale set's join script. It reads the current join token, for user-data.sh.
set -o pipefail
. lib/azure/vault.sh
: "${token_url?}" "${client_id?}"

fetched_token=$(vault_within_12_minutes "$token_url") || {
  echo "error: cannot read $token_url, so this machine does not join" >&2
  exit 1
}
