# shellcheck shell=bash
# At a machine's first boot, cloud-init may still be mounting disks or installing packages.
await_cloud_init() {
  [[ -d /run/cloud-init && ! -e /run/cloud-init/result.json ]] && command -v cloud-init >/dev/null || return 0
  waiting "for cloud-init to finish"
  timeout "$(scaled 600)" cloud-init status --wait >/dev/null 2>&1 || (($? != 124)) ||
    fail "cloud-init has not finished after $(scaled 600) s" "See /var/log/cloud-init-output.log on the host."
  waited
}
