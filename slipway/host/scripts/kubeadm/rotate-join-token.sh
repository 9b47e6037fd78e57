# shellcheck shell=bash
# Keeps a fresh join token where autoscaled machines get theirs. A timer runs it on every control plane. They need no
# lock: if two issue a token at the same time, both tokens work.
# `mode` is `timer`, `start` (also create the first token) or `revoke` (also delete every earlier one).
. lib/base.sh
. lib/node.sh
: "${mode?}" "${lifetime?}" "${group?}" "${current?}" "${label?}" "${restart?}" "${publish?}"

kube() { admin --namespace kube-system --request-timeout "$(scaled 20)s" "$@"; }

# store NAME TYPE ENTRIES. A token never appears on a command line.
store() {
  kube apply --server-side --field-manager slipway --force-conflicts --validate=false --filename - >&2 <<<"{
    \"apiVersion\": \"v1\", \"kind\": \"Secret\", \"type\": \"$2\", \"stringData\": {$3},
    \"metadata\": {\"name\": \"$1\", \"labels\": {\"$label\": \"$id\"}}}"
}

# pairs KEY VALUE...
pairs() { printf '"%s": "%s", ' "$@" | sed 's/, $//'; }

issue() {
  local token
  token=$(kubeadm token generate)
  id=${token%.*} secret=${token#*.}
  store "bootstrap-token-$id" bootstrap.kubernetes.io/token "$(pairs token-id "$id" token-secret "$secret" \
    expiration "$(date -u -d "+$lifetime seconds" +%FT%TZ)" description "Slipway's autoscaled nodes join with this" \
    usage-bootstrap-authentication true usage-bootstrap-signing true auth-extra-groups "$group")"
  store "$current" Opaque "$(pairs BOOTSTRAP_TOKEN_ID "$id" BOOTSTRAP_TOKEN_SECRET "$secret")"
}

held=$(kube get secret "$current" --ignore-not-found \
  --output 'jsonpath={.data.BOOTSTRAP_TOKEN_ID}|{.data.BOOTSTRAP_TOKEN_SECRET}|{.metadata.annotations.slipway/published}')
# A control plane that was down when the autoscaler was removed still has its timer.
[[ -n $held || $mode != timer ]] || exit 0
IFS='|' read -r id secret published <<<"$held"
id=$(base64 --decode <<<"$id") secret=$(base64 --decode <<<"$secret")
expires=$(kube get secret "bootstrap-token-${id:-none}" --ignore-not-found --output 'jsonpath={.data.expiration}' | base64 --decode)

# The earlier token stays for the other half of its lifetime, for machines that are booting.
if [[ $mode == revoke || -z $expires ]] || (($(date -d "$expires" +%s) - $(date +%s) < lifetime / 2)); then issue; fi
[[ $mode != revoke ]] || kube delete secrets --selector "$label,$label!=$id" >&2

wanted=$id-$(sha256sum <<<"$restart $publish" | cut -c 1-32)
[[ $published != "$wanted" ]] || exit 0
bash -s <<<"token=$id.$secret"$'\n'"$publish"
if $restart; then
  deployment=$(kube get deployment cluster-autoscaler --ignore-not-found --output name)
  [[ -z $deployment ]] || kube patch "$deployment" --field-manager slipway-join-token \
    --patch "{\"spec\": {\"template\": {\"metadata\": {\"annotations\": {\"$label\": \"$id\"}}}}}" >&2
fi
kube annotate secret "$current" --overwrite "slipway/published=$wanted" >&2
