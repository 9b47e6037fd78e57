# shellcheck shell=bash disable=SC2034
# Begins every script. Its values are already assigned; standard output is for results, standard error for people.
set -euo pipefail
export LC_ALL=C PATH="/opt/slipway/bin:/usr/local/sbin:/usr/local/bin:$PATH:/usr/sbin:/sbin"
umask 022
cd /
# Over SSH the arguments are a marker, the connection's addresses, SLIPWAY_TIMEOUT_SCALE in percent,
# and a word if sequence.sh has opened the lock's file.
timeout_percent=100 status_fd='' shared_lock=''
if [[ ${1:-} == slipway-output-begins ]]; then
  echo "$1"
  timeout_percent=${3:-100} status_fd=2 shared_lock=${4:-}
fi

state=/var/lib/slipway
pki=/etc/kubernetes/pki

# fail CAUSE [REMEDY]
fail() {
  echo "error: $1" >&2
  [[ -z ${2:-} ]] || echo "next: $2" >&2
  exit 1
}

# scaled SECONDS: prints them, stretched by SLIPWAY_TIMEOUT_SCALE.
scaled() { echo $((($1 * timeout_percent + 99) / 100)); }

# waiting "for WHAT": shows that in Pulumi's status line until `waited`. A dropped connection does not end the script.
waiting() {
  [[ -n $status_fd && $1 != "${waiting_for:-}" ]] || return 0
  waiting_for=$1
  (trap '' PIPE && echo "slipway-waiting:$1") 1>&"$status_fd" 2>/dev/null || true
}

waited() { waiting ''; }

# await_lock FD, or await_lock FILE COMMAND...
await_lock() {
  if flock --nonblock "$@"; then return; fi
  waiting "for an earlier step to end"
  flock -w "$(scaled 840)" "$@" || fail "an earlier step still runs on this host" "Wait for it; /run/slipway/lock is its lock."
  waited
}

# One changing script at a time on a host. It runs to its end even if the connection drops,
# so its messages go to a file and are sent afterwards.
exclusive() {
  install -d -m 700 /run/slipway
  [[ -n $shared_lock ]] || exec 9>/run/slipway/lock
  await_lock 9
  # This ends a script whose connection went while it waited. The next run may have looked at the host by now.
  echo >&2
  work=$(mktemp -d /run/slipway/work.XXXXXX)
  exec 8>&2 2>"$work/messages"
  status_fd=${status_fd:+8}
  trap '' HUP
  trap finish EXIT
  record begin
}

# See lib/inventory/base.sh. An autoscaled machine has no inventory.
record() { [[ ! -e $state/inventory/record ]] || bash "$state/inventory/record" "$1" >&2 || true; }

# confirm PATH...: these are as they should be, even if the script found no need to write them.
confirm() { [[ ! -d $state/inventory ]] || printf '%s\n' "$@" >>"$state/inventory/confirmed"; }

finish() {
  local status=$?
  trap '' PIPE
  "${last_act:-:}" || true
  record end
  (umask 077 && { echo "== $(date -u +%FT%TZ) ${script:-}: exit $status" && cat "$work/messages"; } >>/var/log/slipway.log) || true
  tail -n 200 "$work/messages" >&8 || true
  rm -rf --one-file-system "$work"
  exit "$status"
}

# persist PATH...: without an option, the sync of uutils would wait for every file system, also for a dead NFS mount.
persist() { sync --data "$@"; }
# ICP also runs on RHEL 7, which has bash 4 and a sync without options.
((BASH_VERSINFO[0] > 4)) || persist() { sync "$@"; }

# put PATH MODE[:GROUP], from standard input. A reader sees the old file or the new one, also after a power cut.
put() {
  install -D -m 600 /dev/null "$1.slipway-new"
  cat >"$1.slipway-new"
  chmod "${2%:*}" "$1.slipway-new"
  [[ $2 != *:* ]] || chgrp "${2#*:}" "$1.slipway-new"
  persist "$1.slipway-new"
  mv -f "$1.slipway-new" "$1"
  persist "${1%/*}/"
}

# Puts on disk what programs such as kubeadm have left in memory.
flush() { sync --file-system /etc /opt /usr/local /var/lib; }

# stamp KEY VALUE sets a key of the host marker. It never reaches the disk before the work that it records.
stamp() {
  install -d -m 700 "$state"
  flush
  printf '%s\n' "$2" | put "$state/stamp/$1" 600
}

# within SECONDS COMMAND...: it scales the seconds itself.
within() {
  local deadline=$((SECONDS + $(scaled "$1")))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.5
  done
}

# The last complaint of a unit, which says more than "it is not healthy".
last_words() {
  journalctl --unit "$1" --lines 200 --output cat --no-pager 2>/dev/null |
    grep -iE 'command failed|unknown flag|^error|^F[0-9]{4} |\.conf' | tail -n 1 || true
}
