# shellcheck shell=bash disable=SC2154
# The host's side of inventory.py. `table` has its rows, and `copies` each watched file as it was last written.
inventory=$state/inventory
copies=$inventory/copies

# rows_below FOLDER: prints `WATCH SCOPE WRITER PATH` for each file of the table that is there.
rows_below() {
  local watch scope writer pattern file
  local -A seen=()
  [[ -e $inventory/table ]] || return 0
  while read -r watch scope writer pattern; do
    for file in "$1"$pattern; do
      [[ (-f $file || -L $file) && $file != *.slipway-new && -z ${seen[$file]:-} ]] || continue
      seen[$file]=yes
      echo "$watch $scope $writer ${file#"$1"}"
    done
  done <"$inventory/table"
}

# The same for the files that are Slipway's now.
own_rows() {
  local watch scope writer path
  rows_below '' | while read -r watch scope writer path; do
    [[ $writer != shared || -e $state/files/host$path.owned || -e $state/files/node$path.owned ]] || continue
    [[ -e $state/custom/files$path ]] || echo "$watch $scope $writer $path"
  done
}

# Prints a line for each path, which differs once the file has been written.
versions_of() { xargs --no-run-if-empty --delimiter '\n' stat --format '%i,%s,%.9Y,%a,%u,%g %n' 2>/dev/null || true; }

signature() { stat --format '%s %Y' "$1"; }

# keep_copy WATCH PATH
keep_copy() {
  mkdir -p "$copies${2%/*}"
  if [[ $1 == program || $1 == plugin ]]; then signature "$2" >"$inventory/new"; else cp -a --remove-destination "$2" "$inventory/new"; fi
  [[ -L $inventory/new ]] || sync --data "$inventory/new"
  mv -f "$inventory/new" "$copies$2"
}

# `exclusive` calls these two around every script, so that whatever the script, kubeadm or a user's hook writes is
# recorded. If a power cut ends the script, `before` stays, and the next one records for both.
begin_recording() {
  [[ ! -e $inventory/before ]] || return 0
  own_rows | cut -d' ' -f4- | versions_of >"$inventory/before"
  sync --data "$inventory/before"
}

end_recording() {
  local rows version watch path
  local -A before=() after=() confirmed=()
  [[ -e $inventory/before ]] || return 0
  rows=$(own_rows)
  while read -r version path; do before[$path]=$version; done <"$inventory/before"
  while read -r version path; do after[$path]=$version; done < <(cut -d' ' -f4- <<<"$rows" | versions_of)
  [[ ! -e $inventory/confirmed ]] || while read -r path; do confirmed[$path]=yes; done <"$inventory/confirmed"
  for path in "${!before[@]}"; do
    [[ -n ${after[$path]:-} ]] || rm -f "$copies$path"
  done
  [[ -z $rows ]] || while read -r watch _ _ path; do
    if [[ ${before[$path]:-} != "${after[$path]:-}" ]] || { [[ -n ${confirmed[$path]:-} ]] && ! cmp --silent "$path" "$copies$path"; }; then
      keep_copy "$watch" "$path"
    fi
  done <<<"$rows"
  rm -f "$inventory"/{confirmed,before}
  sync --data "$inventory/"
}

# remove_listed SCOPE: removes the files that go by their names, and the copies, among which are the cluster's keys.
remove_listed() {
  local watch scope writer path
  [[ -d $inventory ]] || return 0
  rows_below "$copies" | while read -r watch scope writer path; do
    [[ $scope == "$1" ]] || continue
    [[ $writer != slipway || $watch != content ]] || rm -f "$path"
    rm -f "$copies$path"
  done
  rm -rf "$inventory"/{before,owed,replaced}
}
