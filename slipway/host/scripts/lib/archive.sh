# shellcheck shell=bash disable=SC2154
. lib/node.sh
: "${about?}"

# Writes a backup, as an unencrypted tar.gz, to standard output. docs/how-to/backup.md has the format.
write_archive() (
  umask 077
  folder=$(mktemp -d "$state/archive.XXXXXX")
  trap 'rm -rf "$folder"' EXIT
  version=$(sed -n 's/^ *image: .*kube-apiserver:v//p' /etc/kubernetes/manifests/kube-apiserver.yaml)
  # A member that is cut off would hand out an old snapshot without complaint. This read needs a quorum and,
  # unlike a health check, passes when the database is full.
  etcd_client get health >&2
  etcd_client --command-timeout "$(scaled 900)s" snapshot save "$folder/etcd.db" >&2
  printf '{"format": 1, "created": "%s", "version": "%s", "cluster": %s}\n' \
    "$(date -u +%FT%TZ)" "$version" "$about" >"$folder/manifest.json"
  tar --create --gzip --directory "$folder" manifest.json etcd.db --directory /etc/kubernetes \
    pki/{ca,front-proxy-ca,etcd/ca}.{crt,key} pki/sa.{key,pub} encryption/config.json
)
