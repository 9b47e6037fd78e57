# shellcheck shell=bash
# Writes config.yaml and the installer's key. What a hook has made of the file stays: until ICP is installed the hook
# runs again on a new file, and after that only the keys that Slipway has changed are replaced.
. lib/icp/base.sh
: "${config:?}" "${private_key:?}"

# with_changes OLD NEW CURRENT: prints CURRENT, with each top-level key that differs between OLD and NEW as NEW has it.
with_changes() {
  awk '
    FNR == 1 { key = "" }
    /^[^-# \t][^:]*:/ { key = $0; sub(/:.*/, "", key) }
    FILENAME == ARGV[1] { old[key] = old[key] $0 "\n"; next }
    FILENAME == ARGV[2] { new[key] = new[key] $0 "\n"; next }
    key == "" || old[key] == new[key] { print }
    END { for (key in new) if (key != "" && old[key] != new[key]) printf "%s", new[key] }
  ' "$@"
}

make_work
printf %s "$config" >"$work/new"
wanted=$(digest <"$work/new")
if [[ $(stamped config) != "$wanted" ]]; then
  if installed; then
    # Release 0.1.0 kept no copy. The registry's login is all that the preview lets change.
    [[ -f $state/config.yaml ]] || sed -E 's/^(docker_(username|password):).*/\1/' "$work/new" | put "$state/config.yaml" 600
    with_changes "$state/config.yaml" "$work/new" "$cluster/config.yaml" >"$work/merged"
    put "$cluster/config.yaml" 600 <"$work/merged"
  else
    stamp hook-preinstall ''
    put "$cluster/config.yaml" 600 <"$work/new"
  fi
  put "$state/config.yaml" 600 <"$work/new"
  stamp config "$wanted"
fi
printf %s "$private_key" | put "$cluster/ssh_key" 600
chown --reference="$cluster" "$cluster"/{config.yaml,ssh_key}
