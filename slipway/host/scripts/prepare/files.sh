# shellcheck shell=bash
# Makes a set of files so, and tells their unit if any changed.
# Our other files below `prune` go.
. lib/base.sh
. lib/files.sh
: "${scope?}" "${unit?}" "${verb?}" "${prune?}" "${paths[*]-}" "${modes[*]-}" "${contents[*]-}"
exclusive

# Marked before the first write, so that an interrupted run still owes the restart.
pending=$state/pending/${unit:-none}
changing() { install -D -m 600 /dev/null "$pending"; }

# A program of ours without its code. Code that a new release brings waits for the unit's next start.
settings_in() { sed '/^# shellcheck shell=bash/,/^} <\/dev\/null$/d'; }

for index in "${!paths[@]}"; do
  path=${paths[index]}
  own "$scope" "$path"
  if ! printf %s "${contents[index]}" | cmp --silent - "$path"; then
    [[ -e $path && $(printf %s "${contents[index]}" | settings_in) == "$(settings_in <"$path")" ]] || changing
    printf %s "${contents[index]}" | put "$path" "${modes[index]}"
  fi
done
confirm "${paths[@]}"
if [[ -n $prune ]]; then
  owned_files "$scope" "$prune" | while read -r path; do
    [[ " ${paths[*]} " == *" $path "* ]] || disown_file "$scope" "$path"
  done
fi

if [[ -n $unit ]]; then
  [[ $scope != node ]] || install -D -m 600 /dev/null "$state/units/$unit"
  # Reloading systemd is the slow part, and only a unit's own files need it. Debian would reload it twice more
  # to update an init script's links. The verb `enable` is the kubelet's, and kubeadm reloads before it starts that.
  systemctl is-enabled --quiet "$unit" || SYSTEMCTL_SKIP_SYSV=1 systemctl enable --no-reload "$unit" >&2
  [[ ! -e $pending || ${paths[*]} != */systemd/* || $verb == enable ]] || systemctl daemon-reload
  if [[ $verb != enable ]] && { [[ -e $pending ]] || ! systemctl is-active --quiet "$unit"; }; then
    systemctl reset-failed "$unit" 2>/dev/null || true
    systemctl "$verb" "$unit" || fail "$unit does not start: $(last_words "$unit")" "See \`journalctl -u $unit\` there."
  fi
fi
rm -f "$pending"
