# shellcheck shell=bash
# Runs the user's command for `slipway exec`. It takes no lock, so that it can look at a host while a step runs there.
. lib/base.sh
. lib/terminal.sh
: "${command?}"

cd
env --unset=LC_ALL bash -c "$command" 2>&1 || fail "exit status $?"
