# shellcheck shell=bash
# Gives etcd's folder to the user etcd, who cannot log in. etcd itself runs as root, and can still write there.
. lib/base.sh
. lib/inventory/base.sh
folder=/var/lib/etcd/

# A patch may run etcd as another user, or take root's capabilities away.
! grep --quiet -E '^ *(runAsUser|capabilities):' /etc/kubernetes/manifests/etcd.yaml || exit 0
[[ $(stat --format '%U:%G %a' "$folder" "$copies$folder" 2>&1 | uniq) != 'etcd:etcd 700' ]] || exit 0
exclusive

groupadd --force --system etcd
id etcd &>/dev/null || useradd --system --gid etcd --no-create-home --home-dir /nonexistent --shell /sbin/nologin etcd
# The empty copy tells a refresh the right owner and mode.
install -d -o etcd -g etcd -m 700 "$folder" "$copies$folder"
