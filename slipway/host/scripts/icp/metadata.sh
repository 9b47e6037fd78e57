# shellcheck shell=bash
# Installs and starts the unit that keeps pods from the metadata service.
. lib/icp/base.sh
: "${unit:?}" "${paths:?}" "${modes:?}" "${contents:?}"

for index in "${!paths[@]}"; do
  printf %s "${contents[index]}" | put "${paths[index]}" "${modes[index]}"
done
systemctl daemon-reload
quietly "cannot enable $unit" systemctl enable "$unit"
if command -v iptables >/dev/null; then
  quietly "$unit does not start; \`journalctl -u $unit\` says why" systemctl restart "$unit"
else
  # Docker brings iptables before any pod runs, and the unit keeps restarting until then.
  systemctl restart --no-block "$unit"
fi
