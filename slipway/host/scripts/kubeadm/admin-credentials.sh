# shellcheck shell=bash
# Prints a kubeconfig with a new client certificate. Its group's permissions come from RBAC, so they can be revoked.
. lib/base.sh
. lib/node.sh
: "${config?}" "${user?}" "${group?}" "${validity?}"

kubeadm kubeconfig user --config <(printf %s "$config") --client-name "$user" --org "$group" --validity-period "$validity"
