# shellcheck shell=bash
# Prints the last lines of one log: Slipway's own, the kernel's, that of a static pod, or that of a systemd unit.
. lib/base.sh
: "${unit?}" "${lines?}" "${follow?}"

journal=(journalctl --no-pager --quiet --output short-iso --lines "$lines")
! $follow || journal+=(--follow)

# show FILE...: prints them as one log, and follows the last.
show() {
  (($#)) || fail "this host has no log of $unit" "Name a systemd unit, a static pod of a control plane, or \`kernel\`."
  tail --quiet --lines "$lines" -- "$@" | tail --lines "$lines"
  ! $follow || exec tail --lines 0 --follow=name --retry -- "${@: -1}"
}

case $unit in
slipway)
  mapfile -t files < <(find /var/log/slipway.log 2>/dev/null)
  show "${files[@]}"
  ;;
kernel) exec "${journal[@]}" _TRANSPORT=kernel ;;
etcd | kube-apiserver | kube-controller-manager | kube-scheduler)
  # Each start of the container has its own file, and why the last one ended is often what matters.
  mapfile -t files < <(
    find /var/log/pods/kube-system_"$unit"-*/"$unit" -name '*.log' -printf '%T@ %p\n' 2>/dev/null | sort -n | cut -d' ' -f2-
  )
  show "${files[@]}"
  ;;
*)
  [[ -n $(journalctl --no-pager --quiet --lines 1 --unit="$unit" 2>/dev/null) ]] || systemctl cat -- "$unit" &>/dev/null || show
  exec "${journal[@]}" --unit="$unit"
  ;;
esac
