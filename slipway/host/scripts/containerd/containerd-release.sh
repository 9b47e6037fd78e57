# shellcheck shell=bash
# Where containerd is older than `oldest`: downloads upstream's release (`fetch`), or also moves to it (`install`).
# The package stays, with its systemd unit. Containers keep running.
. lib/base.sh
. lib/proxy.sh
. lib/files.sh
. lib/containerd/base.sh
. lib/releases.sh
: "${version?}" "${oldest?}" "${action?}" "${containerd_urls[*]-}" "${runc_urls[*]-}"
exclusive

drop_in=/etc/systemd/system/containerd.service.d/slipway-release.conf
unfinished=$state/containerd/release-unfinished
present=$(containerd --version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | sed -n 1p)
if [[ ! -e $unfinished ]] && printf '%s\n' "$oldest" "$present" | sort --version-sort --check=quiet; then exit 0; fi

folder=/opt/slipway/containerd-$version
unpack_checked "${containerd_urls[@]}" "$folder" cluster.mirrors.containerd
[[ -e $folder/runc ]] || fetch_checked "${runc_urls[@]}" "$folder/runc" cluster.mirrors.runc
[[ $action == install ]] || exit 0

put "$unfinished" 600 </dev/null
for program in "$folder"/{runc,bin/{containerd-shim-runc-v2,ctr,containerd}}; do
  replace "/usr/local/bin/${program##*/}" 755 <"$program"
done
replace "$drop_in" 644 <<'UNIT'
# Written by Slipway. The system's own containerd is too old for this cluster.
[Service]
ExecStart=
ExecStart=/usr/local/bin/containerd
UNIT
hash -r
restart_or_roll_back "release $version" "Check cluster.mirrors.containerd, or pin a package with cluster.containerd.version."
rm -rf "$folder" "${previous:?}/usr" "$unfinished"
