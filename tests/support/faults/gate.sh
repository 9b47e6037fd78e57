#!/bin/bash
# sshd's ForceCommand on a machine under test. It runs the command unchanged, and waits for the harness before and after.
# Scripts that travel together each come here again, with their command as the arguments.
command=${SSH_ORIGINAL_COMMAND:-} script=
(($# == 0)) || command=$(printf '%q ' "$@")
if [[ $command == *'bash -s'* ]]; then
  script=$(cat)
  [[ -n $script ]] || exit 0 # a spare session that was never needed
fi
if (($# == 0)) && [[ $script == *$'{\nscript=sequence\n'* ]]; then
  # shellcheck disable=SC2016
  runs='bash -s -- "$@" "$lock"'
  [[ $script == *"$runs"* ]] || { echo "error: gate.sh does not know this sequence.sh" >&2 && exit 1; }
  exec sh -c "$command" <<<"${script%"$runs"*}bash /etc/ssh/gate.sh $runs${script##*"$runs"}"
fi
exec 3<>/dev/tcp/mirror.lab/7000
printf '%s\0' "$HOSTNAME" $$ "$command" "$script" >&3
read -ru 3
if [[ -n $script ]]; then
  sh -c "$command" 3>&- <<<"$script"
else
  sh -c "$command" 3>&-
fi
status=$?
exec 9>&- # a sequence's lock
echo >&3
read -ru 3
exit "$status"
