# shellcheck shell=bash
# Runs scripts one after the other, until one fails or the connection is gone. Those with `seconds` are stopped then.
: "${separator?}" "${seconds[*]-}" "${texts[*]-}"

# The first script that takes the host's lock takes it for the rest too, so no other run gets in between them.
lock=''
if ((${#texts[@]} > 1)) && install -d -m 700 /run/slipway && exec 9>/run/slipway/lock; then lock=shared; fi

for index in "${!texts[@]}"; do
  if ((index > 0)); then
    printf '%s\n' slipway-waiting: "$separator" >&2 && echo "$separator" || exit
  fi
  limit=${seconds[index]}
  printf %s "${texts[index]}" | ${limit:+timeout --kill-after=30 "$limit"} bash -s -- "$@" "$lock" || exit
done
