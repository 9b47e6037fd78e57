# shellcheck shell=bash
export PATH="$PATH:/usr/local/bin:/opt/slipway/bin"
[[ ! -e /etc/kubernetes/admin.conf ]] || export KUBECONFIG=/etc/kubernetes/admin.conf
