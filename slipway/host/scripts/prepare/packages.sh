# shellcheck shell=bash
# Installs the packages that are missing, and upgrades none.
. lib/base.sh
. lib/proxy.sh
. lib/packages.sh
. lib/releases.sh
. lib/cni.sh
: "${family?}" "${packages[*]-}"
exclusive

# RHEL 10's cloud images lack modules that pods need. The package's bare name would bring a newer kernel's.
add_kernel_modules() {
  local module kernel package
  kernel=$(uname -r)
  package=kernel-modules-extra-$kernel
  [[ $kernel != *uek* ]] || package=kernel-uek-modules-extra-$kernel
  for module in br_netfilter nft_compat xt_comment xt_conntrack xt_MASQUERADE; do
    if [[ ! -d /lib/modules/$kernel || -d /sys/module/$module ]] || modinfo "$module" &>/dev/null; then continue; fi
    offered_rhel "$package" || fail "its kernel lacks the module $module, and its repositories lack $package" \
      "Run \`dnf install kernel kernel-modules-extra\` and \`dnf upgrade\` there, and reboot it."
    packages+=("$package")
    return
  done
}

if [[ $family == rhel ]]; then
  add_kernel_modules
  plugins=containernetworking-plugins
  if [[ -n $(cni_releases) ]] || { ! rpm --quiet --query "$plugins" && ! offered_rhel "$plugins"; }; then
    mapfile -t packages < <(printf '%s\n' "${packages[@]}" | grep -vxF "$plugins")
    from_upstream=true
  fi
fi
"install_$family" "${packages[@]}" >&2

# Slipway starts these once it has configured them. Debian starts them on installation.
# HAProxy gets a unit of Slipway's own, and so can run beside one that the host had.
for unit in bird keepalived haproxy; do
  [[ " ${missing[*]} $resumed " == *" $unit"* ]] || continue
  # Debian reloads systemd twice to disable an init script too. That is needed only for HAProxy, whose unit stays
  # disabled: an upgrade of a package starts its service if the init script is enabled.
  [[ $unit == haproxy ]] && skip=0 || skip=1
  SYSTEMCTL_SKIP_SYSV=$skip systemctl disable --no-reload --now "$unit" >&2
done

if ${from_upstream:-false}; then fetch_cni_release; fi
copy_cni_plugins
