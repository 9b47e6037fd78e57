# shellcheck shell=bash
# Fails unless a new VM has mounted each data disk. On a VM that a cluster has claimed, it only prints what is missing.
. lib/base.sh
. lib/cloud-init.sh
: "${mounts?}"

await_cloud_init
for folder in $mounts; do
  ! mountpoint -q "$folder" || continue
  compgen -G "$state*/stamp" >/dev/null || fail "the data disk for $folder is not mounted, so its data would fill the system disk" \
    "See /var/log/cloud-init-output.log on the VM. The image needs cloud-init and mkfs.xfs. Mount the disk, or choose another image."
  echo "$folder"
done
