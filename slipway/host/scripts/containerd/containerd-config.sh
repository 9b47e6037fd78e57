# shellcheck shell=bash disable=SC2154
# Writes containerd's files, and restarts it if any changed. Prints a line for each runtime whose program is missing.
. lib/base.sh
. lib/files.sh
. lib/containerd/base.sh
. lib/containerd/data.sh
: "${paths[*]-}" "${modes[*]-}" "${contents[*]-}" "${old_root?}" "${new_root?}" "${written?}" "${settings?}" "${digest?}" "${has_logins?}"
exclusive
last_act=start_kubelet_again

drop_spare_copy "$old_root"
[[ $old_root == "$new_root" || $old_root -ef $new_root ]] || copy_data
# Tools such as NVIDIA's copy the configuration, logins and all, into files that everyone can read.
if $has_logins; then install -d -m 700 /etc/containerd; fi
for index in "${!paths[@]}"; do
  printf %s "${contents[index]}" | cmp --silent - "${paths[index]}" ||
    replace "${paths[index]}" "${modes[index]}" < <(printf %s "${contents[index]}")
done
systemctl is-enabled --quiet containerd || systemctl enable --no-reload containerd >&2
if [[ -e $pending ]] || ! systemctl is-active --quiet containerd; then
  restart_or_roll_back "these settings" "Correct the \`containerd\` settings, and run \`pulumi up\` again."
fi
confirm "${paths[@]}"
if [[ -e $spare ]]; then
  [[ $(ctr plugins list --detailed type==io.containerd.content.v1) == *" $new_root/io.containerd"* ]] ||
    fail "containerd does not keep its data in $new_root" "Remove --root or --config from its systemd unit."
  echo "$old_root" | put "$spare" 600
  drop_spare_copy "$new_root"
fi

if [[ ${paths[0]} == */config.toml && ${contents[0]} == '# Written by Slipway'* ]]; then
  cksum <"${paths[0]}" | put "$state/containerd/plain" 600
fi
for name in written settings; do
  printf %s "${!name}" | cmp --silent - "$state/containerd/$name" || printf %s "${!name}" | put "$state/containerd/$name" 600
done
[[ $(cat "$state/stamp/runtime" 2>/dev/null) == "$digest" ]] || stamp runtime "$digest"
for program in "${programs[@]}"; do
  command -v "$program" >/dev/null || echo "a runtime in its settings needs $program, which is not installed"
done
