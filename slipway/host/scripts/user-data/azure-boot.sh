# shellcheck shell=bash
# A scale set's instance runs this at its first boot. It reads how to join from Key Vault, with its own identity.
. lib/base.sh
. lib/azure/vault.sh
: "${disks?}" "${secret_url?}" "${client_id?}"

bash -s <<<"$disks"

packed=$(vault_within_12_minutes "$secret_url") ||
  fail "cannot read $secret_url, so this machine does not join" "Check that its subnet has a way out."
joining=$(tr -- '-_' '+/' <<<"$packed" | base64 --decode | gzip --decompress)
bash -s <<<"$joining"
