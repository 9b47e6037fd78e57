# shellcheck shell=bash
# Ends a rotation of the CAs on this control plane.
. lib/base.sh
exclusive

rm -f "$pki/next-keys"
