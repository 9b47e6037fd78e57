# shellcheck shell=bash disable=SC2154,SC2034
# The record of the user's own settings on this host.
placed=$state/custom/files        # a copy of each file, below its path
installed=$state/custom/packages  # a mark for each package that was not there before
wanted_packages=$state/custom/wanted-packages
loaded=$state/custom/modules      # the same for modules
tuned=$state/custom/sysctls       # NAME.before and NAME.now for each, with `,` in place of `/`
modules_file=/etc/modules-load.d/slipway-custom.conf
sysctls_file=/etc/sysctl.d/zzz-slipway-custom.conf

placed_files() { [[ ! -d $placed ]] || find "$placed" -type f -printf '/%P\n' | sort; }

# entries FOLDER
entries() { [[ ! -d $1 ]] || find "$1" -type f -printf '%P\n' | sort; }

# among WORD WORD...
among() {
  local other
  for other in "${@:2}"; do [[ $other != "$1" ]] || return 0; done
  return 1
}

has_debian() { [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }
has_rhel() { rpm --quiet --query --whatprovides "$1"; }
has_package() { has_debian "$1" || has_rhel "$1" 2>/dev/null; }
