# shellcheck shell=bash disable=SC2154
# Moving containerd's images and containers from $old_root to $new_root. Whatever else is in those folders stays.
# The mark names the folder whose data is only a copy: the new one until containerd uses it, then the old one.
spare=$state/containerd/spare-copy
kubelet_stopped=false

data_in() { find "$1/" -mindepth 1 -maxdepth 1 \( -name 'io.containerd.*' -o -name tmpmounts \) "${@:2}" 2>/dev/null || true; }
tasks() { ctr --namespace k8s.io tasks list --quiet; }
none_running() { [[ $(ctr --namespace k8s.io tasks list) != *RUNNING* ]]; }
no_tasks() { [[ -z $(tasks) ]]; }

# drop_spare_copy FOLDER_IN_USE
drop_spare_copy() {
  [[ -e $spare ]] || return 0
  [[ $(<"$spare") -ef $1 ]] || data_in "$(<"$spare")" -exec rm -rf --one-file-system {} +
  rm "$spare"
}

start_kubelet_again() { if $kubelet_stopped; then systemctl start kubelet; fi; }

# The kubelet starts them again, as it does after a reboot.
stop_containers() {
  local task
  if systemctl is-active --quiet kubelet; then
    kubelet_stopped=true
    systemctl stop kubelet
  fi
  for task in $(tasks); do ctr --namespace k8s.io tasks kill "$task" || true; done
  within 30 none_running || true
  within 2 no_tasks || for task in $(tasks); do ctr --namespace k8s.io tasks delete --force "$task" || true; done
  within 30 no_tasks || fail "the container $(tasks | sed -n 1p) cannot be stopped" "Reboot the host."
}

copy_data() {
  local namespace needed free
  if [[ -n $(data_in "$new_root") ]]; then
    # A host that is given up keeps its images, and may come back.
    [[ -e /etc/kubernetes/kubelet.conf ]] || return 0
    fail "$new_root already holds data of another containerd" "Empty it, or choose another containerd.dataDir."
  fi
  systemctl start containerd || fail "containerd must run for its data to be moved" "See \`journalctl -u containerd\` there."
  for namespace in $(ctr namespaces list --quiet); do
    [[ $namespace == k8s.io || -z $(ctr --namespace "$namespace" tasks list --quiet) ]] ||
      fail "containerd.dataDir cannot change while containers run in containerd's namespace $namespace" "Stop them first."
  done
  [[ -d $new_root ]] || install -d -m 711 "$new_root"
  needed=$(data_in "$old_root" -exec du -sxm {} + | awk '{ sum += $1 } END { print sum + 0 }')
  free=$(df --output=avail -m "$new_root" | tail -n 1)
  ((needed < free)) || fail "containerd's data takes $needed MiB, and $new_root has room for only $((free))" "Make room there."
  stop_containers
  systemctl stop containerd
  echo "$new_root" | put "$spare" 600
  # Layers mark deleted folders with extended attributes.
  local whole=(--xattrs --xattrs-include='*' --numeric-owner)
  if ! data_in "$old_root" -printf '%f\n' | tar "${whole[@]}" --create --sparse --one-file-system --directory "$old_root" --files-from - |
    tar "${whole[@]}" --extract --same-permissions --directory "$new_root"; then
    drop_spare_copy "$old_root"
    systemctl start containerd
    fail "cannot copy containerd's data to $new_root, so it stays in $old_root"
  fi
  sync --file-system "$new_root"
}
