# shellcheck shell=bash disable=SC2154

# The paths and patterns in a file's `imports`, one to a line.
imports_of() {
  awk '/^[ \t]*\[/ && !within { exit } /^[ \t]*imports[ \t]*=/ { within = 1 } within { sub(/#.*/, ""); print; if (/\]/) exit }' "$1" |
    grep -oE "\"[^\"]+\"|'[^']+'" | sed 's/^.//; s/.$//' || true
}

# Prints what containerd_facts.py reads. The files come in the order in which containerd reads them.
runtime_facts() {
  local queue=(/etc/containerd/config.toml) file pattern
  local -A seen=()
  while ((${#queue[@]})); do
    file=${queue[0]} queue=("${queue[@]:1}")
    [[ -f $file && -z ${seen[$file]:-} ]] || continue
    seen[$file]=yes
    echo "runtime.file=$file $(base64 --wrap 0 "$file")"
    grep --quiet imports "$file" || continue
    while read -r pattern; do
      [[ $pattern == /* ]] || pattern=${file%/*}/${pattern#./}
      mapfile -t -O "${#queue[@]}" queue < <(compgen -G "$pattern" | sort)
    done < <(imports_of "$file")
  done
  for file in written settings; do
    [[ ! -e $state/containerd/$file ]] || echo "runtime.$file=$(base64 --wrap 0 "$state/containerd/$file")"
  done
  for file in /etc/containerd/certs.d/*/hosts.toml; do
    [[ ! -e $file || -e $state/files/host$file.owned ]] || echo "runtime.own_registry=$(basename "${file%/*}")"
  done
  [[ ! -e /etc/systemd/system/containerd.service.d/slipway-release.conf ]] || echo runtime.upstream=
  for file in /usr/lib/cni /usr/libexec/cni /opt/slipway/cni-*; do
    [[ ! -e $file/bridge ]] || echo runtime.cni=
  done
}
