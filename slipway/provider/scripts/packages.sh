# shellcheck shell=bash
# Installs the packages that are missing, and upgrades none.
. lib/base.sh
. lib/proxy.sh
. lib/packages.sh
: "${family?}" "${packages?}"
exclusive

"install_$family" "${packages[@]}" >&2

# Slipway starts these once it has configured them. Debian starts them on installation.
for unit in bird keepalived; do
  if [[ " ${missing[*]} $resumed " == *" $unit"* ]]; then systemctl disable --no-reload --now "$unit" >&2; fi
done

# Every pod network installs its own plugins in /opt/cni/bin, and expects the standard ones there.
mkdir -p /opt/cni/bin
for plugin in /usr/lib/cni/* /usr/libexec/cni/*; do
  [[ ! -f $plugin || -e /opt/cni/bin/${plugin##*/} ]] || put "/opt/cni/bin/${plugin##*/}" 755 <"$plugin"
done
containerd --version
