# shellcheck shell=bash disable=SC2154
# For an adopted host. It needs lib/files.sh.

# A package's drop-in would go on starting the package's binary. An empty file of its name, printed here, hides it.
masks() {
  local drop_in
  for drop_in in /{etc,usr/lib,lib}/systemd/system/kubelet.service.d/*.conf; do
    grep --quiet --no-messages '^ *ExecStart *=' "$drop_in" || continue
    echo "/etc/systemd/system/kubelet.service.d/${drop_in##*/}"
  done
}

# Makes Slipway's unit the one that starts the kubelet, from its next start on.
hand_over() {
  local mask file own_flags flags=/var/lib/kubelet/kubeadm-flags.env runtime
  masks | while read -r mask; do
    own host "$mask"
    put "$mask" 600 </dev/null
  done

  # The stack's file has the flags of these files now, and they would win over an edit to it.
  for file in /etc/{default,sysconfig}/kubelet; do
    grep --quiet --no-messages KUBELET_EXTRA_ARGS "$file" || continue
    own host "$file"
    [[ $(tail -n 1 "$file") == KUBELET_EXTRA_ARGS= ]] || printf '\n# Slipway gives these in its unit.\nKUBELET_EXTRA_ARGS=\n' >>"$file"
  done
  own_flags=$(sed 's/^-$//' "$state/stamp/foreign")
  runtime=$(grep --no-messages --only-matching -e '--container-runtime-endpoint=[^ "]*' "$flags" | tail -n 1 || true)
  printf 'KUBELET_KUBEADM_ARGS="%s"\n' "${runtime:---container-runtime-endpoint=unix:///run/containerd/containerd.sock}${own_flags:+ $own_flags}" |
    put "$flags" 644

  systemctl daemon-reload
  rm "$state/stamp/foreign"
}
