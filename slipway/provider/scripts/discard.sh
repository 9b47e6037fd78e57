# shellcheck shell=bash
. lib/base.sh
: "${path?}"

rm -f "$path"
