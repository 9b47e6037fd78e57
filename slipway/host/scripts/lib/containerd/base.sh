# shellcheck shell=bash disable=SC2154
# Changing containerd's files so that all can be put back. It needs lib/files.sh.
# The mark is made before the first write, so that an interrupted run still owes the restart.
pending=$state/pending/containerd
previous=$state/containerd/previous
replaced=()

# replace PATH MODE, from standard input
replace() {
  install -D -m 600 /dev/null "$pending"
  own host "$1"
  mkdir -p "$previous${1%/*}"
  rm -f "$previous$1"
  [[ ! -e $1 ]] || cp -a "$1" "$previous$1"
  replaced+=("$1")
  put "$1" "$2"
}

# containerd also starts when its CRI plugin has failed, and then the kubelet cannot use it.
restart_containerd() {
  systemctl daemon-reload
  systemctl reset-failed containerd 2>/dev/null || true
  systemctl restart containerd 2>/dev/null && [[ $(timeout "$(scaled 60)" ctr plugins list | grep -E 'grpc\.v1 +cri ') == *' ok'* ]]
}

# restart_or_roll_back WHAT REMEDY
restart_or_roll_back() {
  local path said since=$EPOCHREALTIME
  if restart_containerd; then
    rm -f "$pending"
    return
  fi
  journalctl --sync || true
  said=$(journalctl --unit containerd --since "@$since" --output cat --no-pager |
    grep -E '^containerd: |level=fatal|failed to load plugin.*cri|Failed to execute' | sed -n '1{s/^time=.* level=[a-z]* //;p}' || true)
  for path in "${replaced[@]}"; do
    if [[ -e $previous$path ]]; then mv -f "$previous$path" "$path"; else rm -f "$path"; fi
  done
  if ((${#replaced[@]})) && restart_containerd; then
    rm -f "$pending"
    fail "containerd cannot start with $1, and runs again as it did before: $said" "$2"
  fi
  fail "containerd cannot start: $said" "See \`journalctl -u containerd\` there."
}
