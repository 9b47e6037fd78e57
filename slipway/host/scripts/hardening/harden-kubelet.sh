# shellcheck shell=bash
# Hardens the kubelet of an autoscaled node that joined before its cluster was hardened. Pods keep running.
. lib/base.sh
exclusive
config=/var/lib/kubelet/config.yaml

cp "$config" "$work/earlier.yaml"
chmod 600 /etc/systemd/system/kubelet.service
{ grep -v '^serverTLSBootstrap:' "$work/earlier.yaml" && echo 'serverTLSBootstrap: true'; } | put "$config" 600
systemctl restart kubelet
started=$(systemctl show --property MainPID --value kubelet)
sleep 3
[[ $started == 0 || $(systemctl show --property MainPID --value kubelet) != "$started" ]] || exit 0

put "$config" 600 <"$work/earlier.yaml"
systemctl restart kubelet
fail "its kubelet does not start with serverTLSBootstrap, and was rolled back: $(last_words kubelet)"
