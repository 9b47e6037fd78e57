# shellcheck shell=bash
# A control plane runs this for each new join token. It puts the autoscaler's configuration, with that token in it,
# beside the token in its Secret.
. lib/base.sh
. lib/node.sh
: "${token?}" "${config?}" "${placeholder?}" "${secret?}" "${key?}"

encoded=$(printf %s "${config//"$placeholder"/$token}" | base64 --wrap 0)
admin --namespace kube-system --request-timeout "$(scaled 20)s" patch secret "$secret" --type merge \
  --field-manager slipway-config --patch-file /dev/stdin >&2 <<<"{\"data\": {\"$key\": \"$encoded\"}}"
