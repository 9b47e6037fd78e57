#!/bin/bash
# debian.sh TARGET ROOT_FILES MIRROR
set -euo pipefail
target=$1 root_files=$2 mirror=$3
root=$target/root
umask 022

# What a plain server has. jq is for the runc wrapper.
preinstalled=systemd,systemd-sysv,dbus,openssh-server,sudo,iproute2,procps,kmod,jq,ca-certificates,curl
# What Slipway, or a test, may install afterwards.
offered=(containerd containernetworking-plugins iptables bird2 keepalived age)
# The files that every lab image starts from. kube-proxy needs iptables.
in_images=(libc6 busybox-static iptables libip4tc2 libip6tc2 libxtables12 libmnl0 libnftnl11 libnetfilter-conntrack3 libnfnetlink0)

# shellcheck disable=SC2016
mmdebstrap --quiet --variant=apt --include="$preinstalled" --skip=cleanup/apt/lists \
  --keyring=/usr/share/keyrings/debian-archive-trixie-automatic.gpg \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io \
  --customize-hook='mkdir -p "$1/srv/repository/partial" "$1/srv/images" "$1/srv/etcd"' \
  --customize-hook="chroot \"\$1\" apt-get install --yes --download-only --no-install-recommends -o Dir::Cache::archives=/srv/repository ${offered[*]}" \
  --customize-hook="chroot \"\$1\" sh -c 'cd /srv/images && apt-get download ${in_images[*]} && cd ../etcd && apt-get download etcd-server etcd-client'" \
  trixie "$root" "deb $mirror trixie main"

mkdir "$target/repository"
for package in "$root"/srv/repository/*.deb; do
  name=$(basename "$package" | tr -c 'A-Za-z0-9._\n-' _)
  mv "$package" "$target/repository/$name"
  dpkg-deb --field "$target/repository/$name"
  echo "Filename: $name"
  echo "Size: $(stat -c %s "$target/repository/$name")"
  echo "SHA256: $(sha256sum <"$target/repository/$name" | cut -d' ' -f1)"
  echo
done >"$target/repository/Packages"

# Routers run on the real computer, which may be too old for these, so they bring their libraries.
for package in "$target"/repository/{bird2,lib*}_*.deb; do dpkg-deb --extract "$package" "$target/router"; done

base=$target/image-base
for package in "$root"/srv/images/*.deb; do dpkg-deb --extract "$package" "$base"; done
for package in "$root"/srv/etcd/*.deb; do dpkg-deb --extract "$package" "$target/etcd"; done
rm -rf "${base:?}"/usr/share "$base"/usr/lib/*/gconv "$root"/srv/*
for folder in bin sbin lib lib64; do
  [[ ! -d $base/usr/$folder ]] || ln -s "usr/$folder" "$base/$folder"
done
for tool in {iptables,ip6tables}{,-save,-restore}; do ln -s xtables-nft-multi "$base/usr/sbin/$tool"; done
for applet in $("$base/usr/bin/busybox" --list); do
  [[ -e $base/usr/bin/$applet ]] || ln -s busybox "$base/usr/bin/$applet"
done
install -d -m 1777 "$base/tmp"

cp -r --no-preserve=mode "$root_files"/. "$root"
chmod 755 "$root"/usr/local/sbin/*
chmod 440 "$root"/etc/sudoers.d/lab
rm -rf "$root"/var/lib/apt/lists/* "$root"/etc/apt/sources.list.d/* "$root"/etc/ssh/ssh_host_* "$root"/usr/sbin/policy-rc.d
echo 'deb [trusted=yes] http://mirror.lab/debian ./' >"$root/etc/apt/sources.list"
chroot "$root" useradd --create-home --shell /bin/bash --password '*' ops
chroot "$root" useradd --create-home --shell /bin/bash --password '*' guest
chroot "$root" systemctl mask apt-daily.timer apt-daily-upgrade.timer console-getty.service
