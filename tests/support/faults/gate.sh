#!/bin/bash
# sshd's ForceCommand on a machine under test. It runs the command unchanged, and waits for the harness before and after.
script=
[[ $SSH_ORIGINAL_COMMAND != *'bash -s'* ]] || script=$(cat)
exec 3<>/dev/tcp/mirror.lab/7000
printf '%s\0' "$HOSTNAME" $$ "$SSH_ORIGINAL_COMMAND" "$script" >&3
read -ru 3
if [[ -n $script ]]; then
  sh -c "$SSH_ORIGINAL_COMMAND" 3>&- <<<"$script"
else
  sh -c "$SSH_ORIGINAL_COMMAND" 3>&-
fi
status=$?
echo >&3
read -ru 3
exit "$status"
