# shellcheck shell=bash
# Restarts the kubelet at a version. Pods keep running. With `paths`, it gets new settings: those files, and the
# configuration that upgrade.sh has set aside. If it does not come back, the host puts all of it back by itself.
. lib/base.sh
. lib/node.sh
. lib/files.sh
. lib/swap.sh
. lib/etcd-disk.sh
. lib/network/network-managers.sh
. lib/undo.sh
. lib/hand-over.sh
. lib/kubelet/watch.sh
: "${version?}"
exclusive

rewritten=(
  /var/lib/kubelet/{config.yaml,kubeadm-flags.env,cpu_manager_state,memory_manager_state}
  /usr/local/bin/{kubeadm,kubelet,kubectl} /etc/{default,sysconfig}/kubelet "$state"/{stamp/foreign,units/kubelet}
)
[[ ! -e $state/stamp/foreign ]] || mapfile -t -O "${#rewritten[@]}" rewritten < <(masks)
arm_undo "${rewritten[@]}" "${paths[@]}"
last_act=give_up
# shellcheck disable=SC2329
give_up() { put_back && conclude && systemctl start kubelet; }
conclude() { forget_undo && rm -f "$state/kubelet-next.yaml" && systemctl daemon-reload; }

activate "$version"
if [[ -v paths ]]; then
  for index in "${!paths[@]}"; do
    own node "${paths[index]}"
    printf %s "${contents[index]?}" | put "${paths[index]}" "${modes[index]?}"
  done
  [[ ! -e $state/kubelet-next.yaml ]] || put /var/lib/kubelet/config.yaml 600 <"$state/kubelet-next.yaml"
  [[ ! -e $state/stamp/foreign ]] || hand_over
  install -D -m 600 /dev/null "$state/units/kubelet"
  systemctl enable --no-reload kubelet >&2
  systemctl daemon-reload
fi
had_swap=false
! swap_is_on || had_swap=true
apply_swap_setting
configure_network_managers
if [[ -e /etc/kubernetes/manifests/etcd.yaml ]]; then
  guard_etcd_disk
  keep_virtual_address
fi
if [[ -v checkpoints ]]; then
  systemctl stop kubelet
  for checkpoint in "${checkpoints[@]}"; do rm -f "/var/lib/kubelet/$checkpoint"; done
fi

if restart_kubelet "for the kubelet to report"; then
  last_act=:
  conclude
  find /opt/slipway -mindepth 1 -maxdepth 1 -name 'v*' ! -name "v$version" -exec rm -r {} +
  exit
fi

echo "error: kubelet: $complaint" >&2
systemctl stop kubelet
put_back
last_act=conclude
apply_swap_setting
$had_swap || ! swap_is_on || turn_swap_off
outcome="runs again"
restart_kubelet "for the kubelet to come back with the earlier settings" || outcome="does not run yet"
# A control plane needs no connection to keep joining nodes from the cluster's new configuration.
if [[ -n ${withdrawal:-} && -e /etc/kubernetes/admin.conf ]]; then
  printf %s "$withdrawal" >"$work/withdrawal.json"
  admin --request-timeout "$(scaled 20)s" --namespace kube-system patch configmap kubelet-config \
    --type merge --patch-file "$work/withdrawal.json" &>/dev/null || true
fi
fail "its kubelet did not come back with the new settings; it was rolled back, and $outcome" \
  "Mend the settings or take them back, and run \`pulumi up\` again."
