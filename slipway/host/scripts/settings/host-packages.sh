# shellcheck shell=bash disable=SC2154
# Installs the user's packages, and removes those that it installed earlier and that are no longer wanted.
# Prints a line for each that has to stay.
. lib/base.sh
. lib/proxy.sh
. lib/packages.sh
. lib/host-settings.sh
: "${family?}"
exclusive

# Neither takes with it a package that depends on this one.
remove_debian() { DEBIAN_FRONTEND=noninteractive when_unlocked dpkg --remove "$@"; }
remove_rhel() { rpm --erase "$@"; }
keep_debian() { when_unlocked apt-mark install "$1"; }
keep_rhel() { :; }

mkdir -p "$installed"
echo "${packages[*]}" >"$wanted_packages"
going=()
for package in $(entries "$installed"); do
  if among "$package" "${packages[@]}"; then continue; fi
  if among "$package" "${kept[@]}" || ! "has_$family" "$package"; then rm "$installed/$package"; else going+=("$package"); fi
done
# Together first, since they may depend on each other.
((${#going[@]} == 0)) || "remove_$family" "${going[@]}" >&2 || true
for package in "${going[@]}"; do
  if "has_$family" "$package" && ! "remove_$family" "$package" >&2; then
    "keep_$family" "$package" >&2
    echo "the package $package stays, because it cannot be removed by itself; another may need it"
  fi
  rm "$installed/$package"
done

for package in "${packages[@]}"; do
  "has_$family" "$package" || touch "$installed/$package"
done
"install_$family" "${packages[@]}" >&2
for package in "${packages[@]}"; do
  "has_$family" "$package" || fail "$package is not the name of a real package here" "Name the one that provides it."
done
