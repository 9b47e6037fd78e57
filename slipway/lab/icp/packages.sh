#!/bin/bash
# packages.sh TARGET MACHINE_ROOT MIRROR
# Makes a repository with what ICP's scripts install, and unpacks what the installer's double runs on.
set -euo pipefail
target=$1 root=$2 mirror=$3
umask 022
offered=(docker.io docker-cli python3-yaml thin-provisioning-tools lvm2 cifs-utils nfs-common)
in_image=(python3-yaml openssh-client)

apt=$target/apt
mkdir -p "$apt"/{lists/partial,none} "$target/image" "$target"/{icp-packages,image-packages}/partial
echo "deb [signed-by=/usr/share/keyrings/debian-archive-trixie-automatic.gpg] $mirror trixie main" >"$apt/sources.list"
touch "$apt/nothing-installed"

# fetch INSTALLED FOLDER ARGUMENT...
fetch() {
  apt-get --quiet --yes -o Dir::Etc::sourcelist="$apt/sources.list" -o Dir::Etc::sourceparts="$apt/none" \
    -o Dir::Etc::preferencesparts="$apt/none" -o Dir::State::lists="$apt/lists" -o Dir::State::status="$1" \
    -o Dir::State::extended_states="$apt/states" -o Dir::Cache="$apt" -o Dir::Cache::archives="$2" \
    -o APT::Sandbox::User=root -o APT::Install-Recommends=false -o Debug::NoLocking=true "${@:3}"
}
fetch "$apt/nothing-installed" "$apt" update
fetch "$root/var/lib/dpkg/status" "$target/icp-packages" install --download-only "${offered[@]}"
fetch "$apt/nothing-installed" "$target/image-packages" install --download-only "${in_image[@]}"

cd "$target/icp-packages"
number=0
for package in *.deb; do
  # Debian's own names hold characters that a URL would have to escape.
  mv "$package" "$((++number)).deb"
  printf '%s\nFilename: %s\nSize: %s\nSHA256: %s\n\n' "$(dpkg-deb --field $number.deb)" $number.deb \
    "$(wc -c <$number.deb)" "$(sha256sum $number.deb | cut -c-64)"
done >Packages

for package in "$target"/image-packages/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$target/image"
done
rm -rf "$apt" "$target/image-packages" "$target"/image/usr/{share,lib/*/gconv,lib/*/perl-base}
