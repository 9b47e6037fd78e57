# shellcheck shell=bash
# Runs one of the user's hooks for a node, on that node or on a control plane. Its output goes to the host's log.
# It does not take the host's lock: hooks wait, and one node's hook may be waiting for another node to come back.
. lib/base.sh
. lib/proxy.sh
. lib/terminal.sh
: "${hook?}" "${text?}" "${seconds?}" "${node?}" "${role?}" "${reason?}"

install -d -m 700 /run/slipway "$state"
exec 9>"/run/slipway/hook.$node"
flock --nonblock 9 || { waiting "for an earlier hook to end" && flock 9 && waited; }
# Not in /run, from which many hosts run no programs.
work=$(mktemp -d "$state/hook.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap '' HUP
printf '%s\n' "$text" >"$work/$hook"
chmod 700 "$work/$hook"
command=("$work/$hook")
[[ $text == '#!'* ]] || command=(bash -e -o pipefail "${command[@]}")

status=0
waiting "for the hook to end"
# A daemon that it starts must hold neither our lock nor the connection.
SLIPWAY_NODE=$node SLIPWAY_ROLE=$role SLIPWAY_REASON=$reason \
  timeout --kill-after 10 "$seconds" "${command[@]}" &>"$work/output" 9>&- || status=$?
(umask 077 && { echo "== $(date -u +%FT%TZ) $hook of $node: exit $status" && awk '{ print "  " $0 }' "$work/output"; } >>/var/log/slipway.log)
waited
((status)) || exit 0
ending="ended with status $status"
((status != 124)) || ending="did not end in ${seconds}s"
problem="hooks.$hook of $node $ending: $(tail -n 1 "$work/output")"
fail "${problem%: }" "See /var/log/slipway.log on the host, fix the cause or the hook, and run \`pulumi up\` again."
