# shellcheck shell=bash disable=SC2154
# Files that Slipway writes are listed under a scope, `host` or `node`, with a copy of what they replaced.

# own SCOPE PATH
own() {
  local entry=$state/files/$1$2
  [[ ! -e $entry.owned ]] || return 0
  install -d -m 700 "$state"
  mkdir -p "${entry%/*}"
  [[ ! -e $2 ]] || cp -a "$2" "$entry.original"
  touch "$entry.owned"
}

# disown_file SCOPE PATH
disown_file() {
  local entry=$state/files/$1$2
  [[ -e $entry.owned ]] || return 0
  if [[ -e $entry.original ]]; then cp -a --remove-destination "$entry.original" "$2"; else rm -f "$2"; fi
  rm -f "$entry.owned" "$entry.original" "$state/inventory/copies$2"
}

# owned_files SCOPE [FOLDER]
owned_files() {
  [[ ! -d $state/files/$1${2:-} ]] || find "$state/files/$1${2:-}" -name '*.owned' | sed "s|^$state/files/$1||; s|\.owned$||"
}

# Something may have added to it since Slipway came. The copy has no logins.
save_containerd_config() {
  local file=/etc/containerd/config.toml
  [[ -e $file && -e $state/files/host$file.owned ]] || return 0
  cksum <"$file" | cmp --silent - "$state/containerd/plain" || sed '/^ *auth = /d' "$file" | put "$file.slipway-saved" 600
  chmod 755 "${file%/*}"
}

# Reloading systemd is slow, and kubeadm does it before it starts a new node's kubelet.
reload_for_kubelet() { [[ ! -e /var/lib/kubelet/config.yaml ]] || systemctl daemon-reload; }

# disown_all SCOPE
disown_all() {
  local path
  [[ $1 != host ]] || save_containerd_config
  owned_files "$1" | while read -r path; do disown_file "$1" "$path"; done
  rm -rf "${state:?}/files/$1"
  systemctl daemon-reload
}
