# shellcheck shell=bash
# Prints how often this API server has taken a service account's token only because its life was extended.
. lib/base.sh
. lib/node.sh

admin --request-timeout "$(scaled 20)s" get --raw /metrics | sed -n 's/^serviceaccount_stale_tokens_total //p'
