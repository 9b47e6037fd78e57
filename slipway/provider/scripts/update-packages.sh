# shellcheck shell=bash
# Downloads the updates of all packages, or installs what was downloaded. apt removes no package for them.
. lib/base.sh
. lib/updates.sh
: "${family?}" "${action?}" "${pinned?}"
exclusive

options=()
if [[ $family == debian ]]; then
  # containerd.sh has told apt of the pin.
  if [[ $action == fetch ]]; then
    refresh_apt >&2
    options=(--download-only)
  fi
  apt_get upgrade --with-new-pkgs "${options[@]}" >&2
else
  [[ $action != fetch ]] || options=(--refresh --downloadonly)
  if $pinned; then options+=(--exclude containerd.io); fi
  dnf upgrade --assumeyes "${options[@]}" >&2
fi
