# shellcheck shell=bash
# Prints the new keys of an unfinished rotation of the CAs, as lines of name=base64.
. lib/base.sh

[[ ! -e $pki/next-keys ]] || cat "$pki/next-keys"
