# shellcheck shell=bash
# Writes a backup into the state folder, and keeps the newest `keep` of its kind.
. lib/base.sh
. lib/archive.sh
: "${kind?}" "${keep?}"
exclusive

install -d -m 700 "$state/$kind"
file=$state/$kind/$(date -u +%Y%m%dT%H%M%SZ).tar.gz
write_archive >"$state/$kind/.partial"
mv "$state/$kind/.partial" "$file"
find "$state/$kind" -type f | sort | head -n "-$keep" | xargs -r rm
echo "$file"
