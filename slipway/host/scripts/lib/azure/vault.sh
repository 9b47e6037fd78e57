# shellcheck shell=bash disable=SC2154
# Key Vault, with the identity of this machine whose id is $client_id. Secrets reach curl on standard input.

# field NAME, from JSON on standard input. No value has a character that JSON escapes.
field() { grep --only-matching --extended-regexp "\"$1\" *: *\"[^\"]+\"" | cut --delimiter '"' --fields 4; }
ask() { curl --fail --silent --show-error --max-time 30 --noproxy '*' "$@"; } # not scaled: it runs at boot too

# vault URL [VALUE] prints a secret's value, after it has written VALUE if there is one.
vault() {
  local access query="api-version=2018-02-01&resource=https://vault.azure.net&client_id=$client_id"
  access=$(ask --header Metadata:true "http://169.254.169.254/metadata/identity/oauth2/token?$query" |
    field access_token) || return
  {
    echo "header = \"Authorization: Bearer $access\""
    [[ -z ${2:-} ]] || printf '%s\n' 'request = PUT' 'header = "Content-Type: application/json"' "data = {\"value\":\"$2\"}"
  } | ask --config - "$1?api-version=7.4" | field value
}

# The same, with patience: a new role can take ten minutes to reach the vault.
vault_within_12_minutes() {
  local deadline=$((SECONDS + 720)) # not scaled: Azure sets this time
  until vault "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 5
  done
}
