# shellcheck shell=bash disable=SC2154
# Gives the host the inventory's table, and records the files that it has no copy of yet, as they are.
. lib/base.sh
. lib/inventory/base.sh
. lib/host-settings.sh
: "${rows[*]-}" "${packages[*]-}"
exclusive

install -d -m 700 "$state" "$inventory"
printf '%s\n' "${rows[@]}" | put "$inventory/table" 600
own_rows | while read -r watch _ writer path; do
  [[ -e $copies$path || -L $copies$path || ($writer == kubeadm && -e $state/stamp/foreign) ]] || keep_copy "$watch" "$path"
done
for package in "${packages[@]}"; do
  if grep -qsxF "$package" "$inventory/packages" || has_package "$package"; then echo "$package"; fi
done | put "$inventory/packages" 600

# A program of its own, so that user data need not carry this code.
{
  echo 'set -euo pipefail'
  declare -p state inventory copies
  declare -f rows_below own_rows versions_of signature keep_copy begin_recording end_recording
  # shellcheck disable=SC2016
  echo '"$1_recording"'
} | put "$inventory/record" 600
