# shellcheck shell=bash
. lib/base.sh
. lib/node.sh
: "${arguments?}" "${input?}"

printf %s "$input" | admin "${arguments[@]}"
