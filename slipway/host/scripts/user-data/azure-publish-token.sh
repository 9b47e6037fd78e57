# shellcheck shell=bash
# A control plane runs this for each new join token. It writes the token to the vault of every pool.
. lib/base.sh
. lib/azure/vault.sh
: "${token?}" "${token_urls[*]-}" "${client_id?}"

# One vault that refuses must not keep the token from the others.
writers=() failed=()
for url in "${token_urls[@]}"; do
  vault_within_12_minutes "$url" "$token" >/dev/null &
  writers+=($!)
done
for index in "${!writers[@]}"; do wait "${writers[index]}" || failed+=("${token_urls[index]}"); done
((${#failed[@]} == 0)) || fail "cannot write the join token to ${failed[*]}" \
  "Check that the control planes reach the vault without a proxy, and that their identity is Key Vault Secrets Officer there."
