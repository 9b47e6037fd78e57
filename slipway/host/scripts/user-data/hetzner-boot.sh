# shellcheck shell=bash
# Installs the unit for the private network at a server's first boot, and waits until it has the address.
set -euo pipefail
: "${program?}" "${program_path?}" "${unit?}" "${unit_path?}"

printf %s "$program" >"$program_path"
chmod 755 "$program_path"
printf %s "$unit" >"$unit_path"
systemctl daemon-reload
systemctl enable --now "${unit_path##*/}"
