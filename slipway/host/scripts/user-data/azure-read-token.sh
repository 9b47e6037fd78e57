# shellcheck shell=bash disable=SC2034
# Begins a scale set's join script. It reads the current join token, for user-data.sh.
. lib/base.sh
. lib/azure/vault.sh
: "${token_url?}" "${client_id?}"

fetched_token=$(vault_within_12_minutes "$token_url") ||
  fail "cannot read $token_url, so this machine does not join" "See \`journalctl -u slipway-rotate-join-token\` on a control plane."
