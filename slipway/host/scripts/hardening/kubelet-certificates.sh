# shellcheck shell=bash
# Connects to each kubelet as an API server that verifies it would, and prints `INDEX CURL_STATUS` for each URL.
. lib/base.sh
. lib/node.sh
: "${urls[*]-}"

curl --silent --head --globoff --parallel --parallel-immediate --parallel-max 200 --max-time "$(scaled 3)" \
  --cacert "$pki/ca.crt" --write-out '%{stderr}%{urlnum} %{exitcode}\n' "${urls[@]}" 2>&1 >/dev/null | grep -E '^[0-9]+ [0-9]+$' || true
