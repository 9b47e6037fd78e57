#!/bin/bash
# What Azure's images do before the custom data runs: they make the admin, and name the data disks.
set -euo pipefail
given=/var/lib/lab-azure
admin=$(<$given/admin)

if [[ ! -e $given/done ]]; then
  getent passwd "$admin" >/dev/null || useradd --create-home --shell /bin/bash --password '*' "$admin"
  install --directory --owner "$admin" --mode 700 "/home/$admin/.ssh"
  install --owner "$admin" --mode 600 $given/keys "/home/$admin/.ssh/authorized_keys"
  install --mode 440 /dev/stdin /etc/sudoers.d/90-cloud-init-users <<<"$admin ALL=(ALL) NOPASSWD: ALL"
  touch $given/done
fi

# Slipway waits for cloud-init only where this folder shows that it runs.
mkdir -p /run/cloud-init

mkdir -p /dev/disk/azure/scsi1
shopt -s nullglob
for disk in "$given"/lun-*; do
  ln --symbolic "$disk" "/dev/disk/azure/scsi1/lun${disk##*-}"
  # At a later boot, systemd in a container skips the disks of /etc/fstab.
  if [[ -s $disk ]] && folder=$(awk -v disk="UUID=$(<"$disk")" '$1 == disk { print $2 }' /etc/fstab | grep .); then
    mount --bind "$folder" "$folder"
  fi
done

# The disk driver's pods mount this folder, which a computer without SCSI lacks.
mount --types tmpfs tmpfs /sys/bus
mkdir -p /sys/bus/scsi/devices
